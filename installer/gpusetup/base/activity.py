"""Shows that work goes on: a line with a clock on a terminal, and plain lines elsewhere."""

import itertools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpusetup.base import log, screen
from gpusetup.base.errors import redact
from gpusetup.base.screen import coloured, status_line

# In seconds.
_REDRAW_EVERY = 0.125
_UNNOTICED = 0.25
_REMIND_EVERY = 30.0

_MARGIN = 3  # for the ^C that a terminal echoes
_SHORTEST_TEXT = 12

_shown: list["Activity"] = []  # the last one has the line
_changing = threading.Lock()


class Activity:
    def __init__(self, text: str) -> None:
        self.text = text
        # How far it has come. The clock's thread asks each time that it draws.
        self.detail: Callable[[], str] = str
        # For the closing line in place of `text`; also said where there is no terminal.
        self.outcome = ""
        self.has_failed = False  # an exception sets it too
        self.remind_every = _REMIND_EVERY
        self._started = time.monotonic()
        self._ended = threading.Event()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @contextmanager
    def running(self, after: float = 0) -> Iterator[None]:
        """Shows itself `after` so many seconds, and leaves no line."""
        try:
            if _can_draw():
                if not after:
                    self._draw(0)
                threading.Thread(target=self._keep_drawing, args=[after], daemon=True).start()
            elif not log.is_forwarded():  # the root worker's caller has a clock of its own
                threading.Thread(target=self._keep_reminding, daemon=True).start()
            yield
        finally:
            with _changing:
                self._ended.set()
                if self in _shown:
                    _shown.remove(self)
                    status_line.show("")

    def _keep_drawing(self, after: float) -> None:
        for frame in itertools.count(1):
            if self._ended.wait(_REDRAW_EVERY):
                return
            if self.seconds >= after:
                self._draw(frame)

    def _draw(self, frame: int) -> None:
        spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if screen.has_unicode() else "-\\|/"
        detail, clock = self.detail(), f"({_clock_text(self.seconds)})"
        room = screen.columns() - _MARGIN - len(f"-  {clock}")
        detail = f": {detail}" if detail else ""
        text = _cut(_one_line(self.text), max(room - len(detail), _SHORTEST_TEXT))
        mark = coloured(spinner[frame % len(spinner)], "cyan")
        with _changing:
            if self._ended.is_set():
                return
            if self not in _shown:
                _shown.append(self)
                _shown.sort(key=lambda each: each._started)
            if _shown[-1] is self:
                status_line.show(f"{mark} {_cut(text + detail, room)} {coloured(clock, 'dim')}")

    def _keep_reminding(self) -> None:
        while not self._ended.wait(self.remind_every):
            so_far = ", ".join(filter(None, [self.detail(), f"{_clock_text(self.seconds)} so far"]))
            with _changing:
                if not self._ended.is_set():
                    log.say(f"  {self.text}: {so_far}")


@contextmanager
def activity(text: str) -> Iterator[Activity]:
    """Work that leaves a line: a tick and the time taken, or a cross. `text` has no full stop."""
    work = Activity(text)
    if not (is_drawn := _can_draw()):
        log.say(f"{text} ...")
    try:
        with work.running():
            yield work
    except BaseException:
        work.has_failed = True
        raise
    finally:
        if is_drawn:
            log.say(_closing_line(work))
        elif work.outcome and not work.has_failed:
            log.say(f"{work.outcome}.")


@contextmanager
def waiting(text: str) -> Iterator[Activity]:
    """Work that is worth a line only while it keeps the user waiting."""
    work = Activity(text)
    with work.running(after=_UNNOTICED):
        yield work


def _can_draw() -> bool:
    return screen.is_terminal() and not log.is_forwarded()


def _closing_line(work: Activity) -> str:
    import textwrap

    tick, cross = "✓✗" if screen.has_unicode() else "+x"
    mark = coloured(cross, "red") if work.has_failed else coloured(tick, "green")
    text = _one_line(work.text if work.has_failed else work.outcome or work.text)
    taken = f"({work.seconds:.1f} s)" if work.seconds < 60 else f"({_clock_text(work.seconds)})"
    width = max(screen.columns() - 2, _SHORTEST_TEXT)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]
    gap = " " if len(lines[-1]) + len(taken) < width else "\n  "
    return f"{mark} " + "\n  ".join(lines) + gap + coloured(taken, "dim")


def _clock_text(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in redact(text))


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: max(width - 3, 0)]}..."
