"""Notices a run that did not end. It is cheap, for commands that may have nothing to do."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpusetup.base import folders


def has_interrupted_run(or_stuck: bool = False) -> bool:
    """One that is stuck waits for `undo`, so other commands have nothing to recover.

    The run may also be going on still, which `running_process` tells.
    """
    return any(_unfinished_journals(or_stuck))


def running_process() -> int | None:
    """Another gpusetup that is changing this machine right now. It takes no lock to find out."""
    # Root's lock is closed to users, but a run's id ends in its process.
    processes = [journal.name.partition("-")[2] for journal in _unfinished_journals(or_stuck=False)]
    with suppress(OSError):
        host, _, process = (folders.state() / "lock").read_text(errors="replace").partition(" ")
        processes += [process] if host == os.uname().nodename else []
    return next((int(each) for each in processes if _is_another_gpusetup(each)), None)


def _unfinished_journals(or_stuck: bool) -> Iterator[Path]:
    for journals in (folders.state() / "journal", folders.SYSTEM_RECORDS / "journal"):
        for journal in journals.glob("[0-9]*"):
            with suppress(OSError):  # it has just been removed, or is not ours to recover
                states = {"open", "committed", "undoing", "stuck"}.intersection(os.listdir(journal))
                if states != {"committed"} and (or_stuck or "stuck" not in states):
                    yield journal


def _is_another_gpusetup(process: str) -> bool:
    """After a reboot, the number may be any program's."""
    with suppress(OSError):
        if process.isdecimal() and int(process) != os.getpid():
            return b"gpusetup" in Path("/proc", process, "cmdline").read_bytes()
    return False
