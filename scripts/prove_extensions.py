"""Builds torch-scatter from the index in real stacks, and hands each over to another home.

For each profile: install, add torch-scatter for a GPU, compute with it, read its GPU code with
cuobjdump, freeze, and compare `pip freeze` with that of the frozen stack in a second home.
Each takes about 11 GB while it runs, and on two cores about 12 minutes.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from gpusetup.model.gpu_names import capability_of

COMPUTE = """
import torch, torch_scatter
values, groups = torch.tensor([1.0, 5.0, 2.0]), torch.tensor([0, 0, 1])
print(torch_scatter.scatter_max(values, groups)[0].tolist())
"""


def gpusetup(home: Path, cache: Path, *arguments: object) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(cache)}
    command = [sys.executable, "-m", "gpusetup", *map(str, arguments)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}\n`gpusetup {arguments[0]}` ended with status {done.returncode}.")
    return done.stdout


def faults_of(profile: str, gpu: str, folder: Path) -> list[str]:
    first, second, cache = (folder / name for name in ("first", "second", "cache"))
    for home in (first, second):
        home.mkdir()
    options = ["--profile", profile, "--user", "--nvcc", "--yes", "--json"]
    stack = Path(json.loads(gpusetup(first, cache, "install", *options))["folder"])
    print(gpusetup(first, cache, "add", "torch-scatter", "--gpu", gpu, "--yes"), flush=True)
    gpusetup(first, cache, "freeze", "-o", folder / "lab.toml")
    gpusetup(second, cache, "install", "--profile", folder / "lab.toml", "--user", "--yes")

    faults = []
    library = next(stack.glob("env/lib/*/site-packages/torch_scatter/_scatter_cuda*.so"))
    listing = gpusetup(first, cache, "run", "--", "cuobjdump", "--list-elf", library)
    if (held := set(re.findall(r"sm_(\d+)", listing))) != {capability_of(gpu).replace(".", "")}:
        faults.append(f"it holds code for {sorted(held)}")
    for home in (first, second):
        if (
            result := gpusetup(home, cache, "run", "--", "python", "-c", COMPUTE)
        ) != "[5.0, 2.0]\n":
            faults.append(f"the {home.name} home computed {result.strip()}")
    if len({gpusetup(home, cache, "run", "--", "pip", "freeze") for home in (first, second)}) > 1:
        faults.append("`pip freeze` differs")
    return faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="*", default=["torch26", "torch"])
    parser.add_argument("--gpu", default="4090")
    options, failed = parser.parse_args(), False
    for profile in options.profiles:
        with tempfile.TemporaryDirectory(prefix="gpusetup-") as folder:
            faults = faults_of(profile, options.gpu, Path(folder))
        print(f"{profile}: {'; '.join(faults) or 'passed'}", flush=True)
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
