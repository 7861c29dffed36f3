"""Notices a run that is going on now, without taking or writing its lock."""

import os
from contextlib import suppress
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.transaction.interrupted import unfinished_journals


def current_run() -> str | None:
    """Its process, in words. Whether another host's still lives cannot be seen from here."""
    lock = folders.state() / "lock"
    # Root's lock is closed to users, but the id of another user's run ends in its process.
    processes = [journal.name.partition("-")[2] for journal in unfinished_journals()]
    with suppress(OSError, ValueError):
        holder = files.link_target(lock.with_name("lock.claim")) or lock.read_text()
        host, _, process = holder.partition(" ")
        if host and host != os.uname().nodename:
            return f"process {process} on {host}, unless that was killed"
        processes.insert(0, process)
    return next((f"process {each}" for each in processes if _is_another_gpusetup(each)), None)


def _is_another_gpusetup(process: str) -> bool:
    """A later process may have got the number of one that was killed."""
    with suppress(OSError):
        if process.isdecimal() and int(process) != os.getpid():
            return b"gpusetup" in Path("/proc", process, "cmdline").read_bytes()
    return False
