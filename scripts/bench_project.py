"""Times `gpusetup plan --for` on a project of 5,000 source files, and on one of a single file.

The files are real ones, from the libraries that gpusetup's own Python has, in a git repository.
Each begins as a model's file does, so that it is searched for the framework's names too.
"""

import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

FILES, ROUNDS, LIMIT = 5000, 5, 2.0
HEAD = b"import numpy as np\nimport torch\nimport torch.nn as nn\n\nLAYER = nn.Linear(2, 2)\n"


def write_project(folder: Path, count: int) -> int:
    sources = sorted(Path(sysconfig.get_path("purelib")).rglob("*.py"))
    size = 0
    for number, source in enumerate(islice(cycle(sources), count)):
        path = folder / f"part{number // 50}/module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        size += path.write_bytes(HEAD + source.read_bytes())
    (folder / "requirements.txt").write_text("torch\nnumpy\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "All"]):
        subprocess.run([*git, *command], cwd=folder, check=True, capture_output=True)
    return size


def seconds_to_plan(folder: Path) -> float:
    command = [sys.executable, "-m", "gpusetup", "plan", "--for", folder, "--gpu", "V100"]
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> int:
    with tempfile.TemporaryDirectory() as temporary:
        small, large = Path(temporary, "small"), Path(temporary, "large")
        write_project(small, 1)
        size = write_project(large, FILES)
        rounds = [(seconds_to_plan(small), seconds_to_plan(large)) for _ in range(ROUNDS)]
    one, all_files = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"1 file: {one:.2f} s")
    print(
        f"{FILES} files, {size / 1e6:.0f} MB: {all_files:.2f} s, {all_files / one:.1f} times that"
    )
    return int(all_files > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
