"""The log of one run. Its file appears with the first entry, so a quiet run writes nothing."""

import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.errors import redact
from gpusetup.base.screen import status_line

# The root worker has no log of its own. Its messages name this, and the caller puts in the path.
ELSEWHERE = "<the log>"

_forwarded: dict[str, Callable[[str], None]] = {}


def forward(entries: Callable[[str], None], messages: Callable[[str], None]) -> None:
    _forwarded.update(entries=entries, messages=messages)


def is_forwarded() -> bool:
    return bool(_forwarded)


@cache
def path() -> Path:
    if _forwarded:
        return Path(ELSEWHERE)
    return folders.state() / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"


def write(text: str) -> bool:
    """Appends to the log, and says whether it could: a full disk must not hide the real error."""
    if _forwarded:
        _forwarded["entries"](text)
        return True
    try:
        path().parent.mkdir(parents=True, exist_ok=True)
        with path().open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(redact(text).rstrip("\n") + "\n")
    except OSError:
        return False
    return True


def say(text: str) -> None:
    """Tells the user now, also from the root worker."""
    if _forwarded:
        _forwarded["messages"](text)
        return
    try:
        status_line.print_above(redact(text))
    except OSError:
        write(text)  # a closed terminal must not stop a rollback


@cache
def say_once(text: str) -> None:
    say(text)
