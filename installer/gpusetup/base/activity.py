"""Shows that work goes on: a line with a clock on a terminal, and plain lines elsewhere."""

import itertools
import threading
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

_running: list["Activity"] = []  # the innermost is the last
_changing = threading.Lock()


class Activity:
    def __init__(self, text: str, remind_every: float = _REMIND_EVERY) -> None:
        self.text = text
        # How far it has come. The clock's thread asks each time that it draws.
        self.detail: Callable[[], str] = str
        # For the closing line in place of `text`; also said where there is no terminal.
        self.outcome = ""
        self.has_failed = False  # an exception sets it too
        self._remind_every, self._after = remind_every, 0.0
        self._started, self._frames = status_line.clock(), itertools.count()
        self._ended = threading.Event()

    @property
    def seconds(self) -> float:
        return status_line.clock() - self._started

    @contextmanager
    def running(self, after: float = 0) -> Iterator[None]:
        """Shows itself `after` so many seconds, and leaves no line."""
        self._after = after
        with _changing:
            _running.append(self)
        try:
            if _can_draw():
                self._draw()
                self._every(_REDRAW_EVERY, self._draw)
            elif not log.is_forwarded():  # the root worker's caller has a clock of its own
                self._every(self._remind_every, self._remind)
            yield
        finally:
            with _changing:
                if self._has_the_line():
                    status_line.show("")
                _running.remove(self)
                self._ended.set()

    def _every(self, seconds: float, action: Callable[[], None]) -> None:
        def repeat() -> None:
            while not self._ended.wait(seconds):
                action()

        threading.Thread(target=repeat, daemon=True).start()

    def _has_the_line(self) -> bool:
        due = (each for each in reversed(_running) if each.seconds >= each._after)
        return next(due, None) is self

    def _draw(self) -> None:
        with _changing:
            if self._has_the_line():
                status_line.show(self._line())

    def _line(self) -> str:
        spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if screen.has_unicode() else "-\\|/"
        mark = coloured(spinner[next(self._frames) % len(spinner)], "cyan")
        detail, clock = self.detail(), f"({_clock_text(self.seconds)})"
        room = screen.columns() - _MARGIN - len(f"-  {clock}")
        detail = f": {detail}" if detail else ""
        text = _cut(_one_line(self.text), max(room - len(detail), _SHORTEST_TEXT))
        return f"{mark} {_cut(text + detail, room)} {coloured(clock, 'dim')}"

    def _remind(self) -> None:
        with _changing:
            if self._has_the_line() and not status_line.is_hidden:
                detail = f": {detail}" if (detail := self.detail()) else ""
                log.say(f"  {self.text}{detail} ({_clock_text(self.seconds)})")


@contextmanager
def activity(text: str, remind_every: float = _REMIND_EVERY) -> Iterator[Activity]:
    """Work that leaves a line: a tick and the time taken, or a cross. `text` has no full stop."""
    work = Activity(text, remind_every)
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
    return f"{minutes}:{rest:02}" if minutes else f"{rest} s"


def _one_line(text: str) -> str:
    return "".join(each if each.isprintable() else "?" for each in redact(text))


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: max(width - 3, 0)]}..."
