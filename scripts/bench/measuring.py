"""What a command costs in an empty home: time, memory and disk."""

import os
import resource
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CORES = len(os.sched_getaffinity(0))

Command = Sequence[str | Path]


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float  # the peak of all its processes together, the stack's own Python aside


def measure(command: Command, home: Path, watch_memory: bool = False, **more: str) -> Cost:
    dropped = ("XDG_", "PYTHONDONTWRITEBYTECODE", "UV_CACHE", "PIXI_CACHE", "RATTLER_CACHE")
    dropped += ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL")  # uv would not have those files
    variables = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    variables |= {"HOME": str(home), "PIXI_TLS_ROOT_CERTS": "system", "UV_SYSTEM_CERTS": "1"}
    variables |= {"PIP_CONFIG_FILE": os.devnull, **more}
    peak, done = [0.0], threading.Event()

    def watch(pid: int) -> None:
        while not done.wait(0.1):
            peak[0] = max(peak[0], resident_megabytes(pid))

    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    with subprocess.Popen(
        command, cwd=home, env=variables, stdin=subprocess.DEVNULL, stdout=-1, stderr=-2
    ) as process:
        if watch_memory:
            threading.Thread(target=watch, args=(process.pid,)).start()
        said = process.communicate()[0]
        done.set()
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    if process.returncode != 0:
        sys.exit(f"{command} failed:\n{said.decode()[-3000:]}")
    return Cost(seconds, sum(after[:2]) - sum(before[:2]), peak[0])


def resident_megabytes(pid: int) -> float:
    try:
        if b"/env/bin/python" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[0]:
            return 0
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        lists = (task.read_text() for task in Path(f"/proc/{pid}/task").glob("*/children"))
        children = [int(child) for text in lists for child in text.split()]
    except OSError:
        return 0
    return pages * resource.getpagesize() / 1e6 + sum(map(resident_megabytes, children))


def empty(home: Path) -> Path:
    shutil.rmtree(home, ignore_errors=True)
    home.mkdir()
    os.sync()  # so that no contestant pays for another's writes
    return home


def disk_use(folder: Path) -> int:
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0])


@contextmanager
def busy_machine() -> Iterator[None]:
    """Two programs for each core. They share our session, or the kernel would weigh them as one."""
    programs = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(2 * CORES)]
    try:
        yield
    finally:
        for program in programs:
            program.kill()
            program.wait()
