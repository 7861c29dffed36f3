"""Notices a run that did not end. It is cheap, for commands that may have nothing to do."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpusetup.base import folders


def has_interrupted_run(or_stuck: bool = False) -> bool:
    """One that is stuck waits for `undo`, so other commands have nothing to recover.

    The run may also be going on still, which `current_run` tells.
    """
    return any(unfinished_journals(or_stuck))


def unfinished_journals(or_stuck: bool = False) -> Iterator[Path]:
    for journals in (folders.state() / "journal", folders.SYSTEM_RECORDS / "journal"):
        for journal in journals.glob("[0-9]*"):
            with suppress(OSError):  # it has just been removed, or is not ours to recover
                states = {"open", "committed", "undoing", "stuck"}.intersection(os.listdir(journal))
                if states != {"committed"} and (or_stuck or "stuck" not in states):
                    yield journal
