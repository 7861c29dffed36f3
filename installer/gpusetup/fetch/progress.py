"""Progress of downloads and builds: one line on a terminal, plain lines elsewhere."""

import os
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from gpusetup.base import log
from gpusetup.base.units import counted, size_text
from gpusetup.model.artifact import Artifact

if TYPE_CHECKING:
    from tqdm import tqdm

# In seconds.
_TICK = 0.2
_FIRST_LINE = 2.0
_LINE_EVERY = 5.0
_SPEED_OVER = 5.0
_STATUS_EVERY = 30.0


def say(text: str) -> None:
    """A message that leaves the bar whole."""
    if not _on_terminal():
        log.say(text)
        return
    from tqdm import tqdm

    with tqdm.external_write_mode(sys.stderr):
        log.say(text)


class Progress:
    """Of all downloads at once. It is drawn by the clock, so that a stall shows as one."""

    def __init__(self, artifacts: list[Artifact]) -> None:
        self._sizes = {artifact: artifact.size or 0 for artifact in artifacts}
        self._done: dict[Artifact, int] = {}
        self._received = 0
        self._updating = threading.Lock()
        self._started = time.monotonic()
        self._samples = deque([(self._started, 0)], maxlen=int(_SPEED_OVER / _TICK))
        self._bar = _new_bar() if _on_terminal() else None
        if self._bar is None:
            total = sum(self._sizes.values())
            known = "" if all(self._sizes.values()) else "at least "
            size = f", {known}{size_text(total)}" if total else ""
            log.say(f"Downloading {counted(len(artifacts), 'file')}{size} ...")
        self._closing = threading.Event()
        self._clock = threading.Thread(target=self._keep_drawing, daemon=True)
        self._clock.start()

    def update(self, artifact: Artifact, done: int, size: int | None) -> None:
        """A file's first report tells what was on disk already, which is no part of the speed."""
        with self._updating:
            self._received += max(done - self._done.get(artifact, done), 0)
            self._done[artifact], self._sizes[artifact] = done, max(size or 0, done)

    def close(self, finished: bool) -> None:
        self._closing.set()
        self._clock.join()
        if self._bar is not None:
            self._bar.close()
        if not finished:
            return
        files, seconds = counted(len(self._sizes), "file"), time.monotonic() - self._started
        if self._received:
            log.say(
                f"Downloaded and checked {files}: {size_text(self._received)} "
                f"in {seconds:.1f} s, {size_text(int(self._received / seconds))}/s."
            )
        else:
            log.say(f"Checked {files} from this machine; none had to be downloaded.")

    def _keep_drawing(self) -> None:
        next_line = self._started + _FIRST_LINE
        while not self._closing.wait(_TICK):
            done, total, text = self._measure()
            if self._bar is not None:
                self._bar.n, self._bar.total, self._bar.ncols = done, total or 1, _columns()
                self._bar.set_description_str(text)
            elif time.monotonic() >= next_line:
                next_line = time.monotonic() + _LINE_EVERY
                log.say(f"  {text}")

    def _measure(self) -> tuple[int, int, str]:
        with self._updating:
            done, total = sum(self._done.values()), sum(self._sizes.values())
            now, received = time.monotonic(), self._received
        then, before = self._samples[0]
        self._samples.append((now, received))
        amount = f"{size_text(done)} of {size_text(total)}" if total else size_text(done)
        if not (speed := (received - before) / (now - then)):
            return done, total, f"{amount}, {'checking' if 0 < total == done else 'waiting'}"
        left = (total - done) / speed
        time_left = f"{left:.0f} s" if left < 120 else f"{left / 60:.0f} min"
        return done, total, f"{amount}, {size_text(int(speed))}/s, {time_left} left"


class StatusLine:
    """For long work: one line that changes on a terminal, and a new one now and then elsewhere."""

    def __init__(self) -> None:
        self._bar = _new_bar("{desc}") if _on_terminal() else None
        self._next_line = time.monotonic() + _STATUS_EVERY

    def __enter__(self) -> "StatusLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, text: str) -> None:
        if self._bar is not None:
            self._bar.ncols = _columns()
            self._bar.set_description_str(text)
        elif time.monotonic() >= self._next_line:
            self._next_line = time.monotonic() + _STATUS_EVERY
            log.say(f"  {text}")


def _on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"


def _columns() -> int:
    """A container's or a serial terminal may say that it has no columns and no rows."""
    with suppress(OSError):
        return (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
    return 79


def _new_bar(layout: str = "Downloading {percentage:3.0f}% {bar} {desc}") -> "tqdm[NoReturn]":
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())
    return tqdm(total=1, leave=False, ncols=_columns(), nrows=24, bar_format=layout)
