"""Runs many random sequences of commands, edits, damage and kills, and checks that no work is lost.

    python scripts/prove_no_loss.py [SEQUENCES] [--seed N]

It needs root, the network, and what `make test` installs. Everything happens in throwaway roots.
"""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import debs, users_work
from support.stand_ins import StandIns, small_libraries
from support.throwaway import throwaway_root

STEPS = 8


def prove(sequences: int, seed: int) -> Counter[str]:
    with TemporaryDirectory() as site, debs.served(site) as address, throwaway_root() as machine:
        os.environ["GPUSETUP_MIRROR"] = address
        libraries = small_libraries(Path(site, "libraries"), "tf23")
        users_work.prepare(machine, StandIns(Path(site), "tf23").build(libraries))
        return Counter(users_work.run_sequences(machine, sequences, STEPS, seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sequences", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    started, workers = time.monotonic(), 2
    with ProcessPoolExecutor(workers) as pool:
        shares = [-(-options.sequences // workers)] * workers
        seeds = range(options.seed, options.seed + workers)
        tally = sum(pool.map(prove, shares, seeds), Counter[str]())
    print(", ".join(f"{number} {what}" for what, number in tally.items()))
    print(f"Nothing was lost. It took {(time.monotonic() - started) / 60:.0f} minutes.")


if __name__ == "__main__":
    main()
