"""Keeps two runs apart: on one machine, and on several that share a home."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gpusetup.base import programs
from gpusetup.base.activity import waiting
from gpusetup.base.errors import Refused
from gpusetup.base.file_locks import HeldLock, LockHolder, try_lock

PATIENCE = 3.0  # seconds, for a run that is just ending


@contextmanager
def run_lock(path: Path, say: Callable[[str], None]) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with waiting("Waiting for another gpusetup to end"):
        lock = _acquire(path, say)
    programs.inherited_locks.append(lock.descriptor)
    try:
        yield
    finally:
        programs.inherited_locks.remove(lock.descriptor)
        lock.release()


def _acquire(path: Path, say: Callable[[str], None]) -> HeldLock:
    deadline, announced = time.monotonic() + PATIENCE, False
    while isinstance(found := try_lock(path), LockHolder):
        if time.monotonic() > deadline and not announced:
            if found.is_here and _is_alive(found.process):
                raise Refused(
                    f"Another gpusetup is running (process {found.process}).",
                    "Wait for it to end, then try again.",
                )
            say(found.waiting_text)
            announced = True
        time.sleep(0.1)
    return found


def _is_alive(process: str) -> bool:
    try:
        state = Path("/proc", process, "stat").read_text().rpartition(")")[2].split()[0]
    except (OSError, IndexError):
        return False
    return state != "Z"
