"""Notices a run that is going on now, without taking or writing its lock."""

import os
from pathlib import Path

from gpusetup.base import files, folders


def current_run() -> str | None:
    """Its process, in words. Whether another host's still lives cannot be seen from here."""
    lock = folders.state() / "lock"
    try:
        holder = files.link_target(lock.with_name("lock.claim")) or lock.read_text()
        host, _, process = holder.partition(" ")
        if host != os.uname().nodename:
            return f"process {process} on {host}, unless that was killed" if host else None
        # A later process may have got the number of one that was killed.
        is_ours = b"gpusetup" in Path("/proc", process, "cmdline").read_bytes()
    except (OSError, ValueError):
        return None
    return f"process {process}" if is_ours and process != str(os.getpid()) else None
