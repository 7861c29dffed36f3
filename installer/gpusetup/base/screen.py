"""The terminal's last line, which shows the work in progress and makes way for everything else."""

import locale
import os
import sys
import termios
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_ERASE = "\r\x1b[K"
# Wide characters must not spill onto a second line, which would never be erased.
_NO_WRAP, _WRAP = "\x1b[?7l", "\x1b[?7h"
_COLOURS = {"red": 31, "green": 32, "cyan": 36, "dim": 2}


class _StatusLine:
    def __init__(self) -> None:
        self._writing = threading.RLock()
        self._text = ""
        self._pauses = 0
        self._hidden_for = 0.0

    @property
    def is_hidden(self) -> bool:
        return self._pauses > 0

    def clock(self) -> float:
        """In seconds. The time that somebody takes to answer does not count."""
        return time.monotonic() - self._hidden_for

    def show(self, text: str) -> None:
        with self._writing:
            if not self.is_hidden and (text or self._text) and _may_draw():
                self._text = text
                with suppress(OSError):  # a closed terminal must not stop a rollback
                    sys.stderr.write(f"{_ERASE}{_NO_WRAP}{text}{_WRAP}" if text else _ERASE)
                    sys.stderr.flush()

    def print_above(self, text: str) -> None:
        with self._writing:
            shown = self._text
            self.show("")
            print(text, file=sys.stderr, flush=True)
            self.show(shown)

    @contextmanager
    def hidden(self) -> Iterator[None]:
        """While something else has the terminal: a question, sudo, or the command's result."""
        with self._writing:
            self.show("")
            self._pauses += 1
        since = self.clock()
        try:
            yield
        finally:
            with self._writing:
                self._pauses -= 1
                self._hidden_for = time.monotonic() - since


status_line = _StatusLine()


def is_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def has_unicode() -> bool:
    """In the C locale Python writes UTF-8, which the terminal may not read."""
    names = locale.nl_langinfo(locale.CODESET), sys.stderr.encoding
    return all(name.lower() == "utf-8" for name in names)


def columns() -> int:
    """A container's or a serial terminal may say that it has none."""
    with suppress(OSError):
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return 80


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def coloured(text: str, colour: str) -> str:
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if wants_colour() else text


def _may_draw() -> bool:
    """Not over a password prompt, such as ssh's, nor over the shell of a job in the background."""
    with suppress(OSError, termios.error):
        _, _, _, modes, *_ = termios.tcgetattr(sys.stderr.fileno())
        if modes & termios.ICANON and not modes & termios.ECHO:
            return False
        return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
    return True
