"""Notices a run that did not end. It is cheap, for commands that may have nothing to do."""

import os

from gpusetup.base import folders


def has_interrupted_run(or_stuck: bool = False) -> bool:
    """One that is stuck waits for `undo`, so other commands have nothing to recover."""
    for journals in (folders.state() / "journal", folders.SYSTEM_RECORDS / "journal"):
        for journal in journals.glob("[0-9]*"):
            if not os.access(journal, os.R_OK):
                continue  # it has just been removed, or is not ours to recover
            states = {"open", "committed", "undoing", "stuck"}.intersection(os.listdir(journal))
            if states != {"committed"} and (or_stuck or "stuck" not in states):
                return True
    return False
