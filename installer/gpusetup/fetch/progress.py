"""Progress of all of a run's downloads together."""

import threading
import time
from collections import deque
from contextlib import ExitStack

from gpusetup.base import screen
from gpusetup.base.activity import activity
from gpusetup.base.units import counted, size_text
from gpusetup.model.artifact import Artifact

# In seconds.
_LINE_EVERY = 5.0
_SPEED_OVER = 5.0

_BESIDE_THE_BAR = 70  # columns
_WIDEST_BAR = 30


class Progress:
    """It is drawn by the clock, so that a stall shows as one."""

    def __init__(self, artifacts: list[Artifact]) -> None:
        self._sizes = {artifact: artifact.size or 0 for artifact in artifacts}
        self._done: dict[Artifact, int] = {}
        self._found: dict[Artifact, int] = {}  # on this machine, and so no part of the speed
        self._received = 0
        self._updating = threading.Lock()
        self._started = self._last_byte = time.monotonic()
        self._samples = deque([(self._started, 0)])
        self._files, self._is_drawn = counted(len(artifacts), "file"), screen.is_terminal()
        size = f", {self._total_text()}" if any(self._sizes.values()) else ""
        text = "Downloading" if self._is_drawn else f"Downloading {self._files}{size}"
        self._ending = ExitStack()
        self._activity = self._ending.enter_context(activity(text, remind_every=_LINE_EVERY))
        self._activity.text, self._activity.detail = "Downloading", self._detail

    def update(self, artifact: Artifact, done: int, size: int | None) -> None:
        """A file's first report tells what was on disk already. It may have to begin again."""
        with self._updating:
            if (more := done - self._done.get(artifact, done)) > 0:
                self._received, self._last_byte = self._received + more, time.monotonic()
            self._found[artifact] = min(self._found.get(artifact, done), done)
            self._done[artifact] = done
            self._sizes[artifact] = max(size or artifact.size or 0, done)

    def close(self, finished: bool) -> None:
        self._activity.has_failed = not finished
        self._activity.outcome = self._outcome() if finished else ""
        self._ending.close()

    def _outcome(self) -> str:
        if not self._received:
            return f"Checked {self._files} from this machine; none had to be downloaded"
        speed = int(self._received / (self._last_byte - self._started))
        total, found = sum(self._done.values()), sum(self._found.values())
        size = size_text(total)
        size = f"{size_text(total - found)} of {size} (the rest was here)" if found else size
        return f"Downloaded and checked {self._files}: {size}, {size_text(speed)}/s"

    def _total_text(self) -> str:
        known = "" if all(self._sizes.values()) else "at least "
        return known + size_text(sum(self._sizes.values()))

    def _detail(self) -> str:
        with self._updating:
            done, total = sum(self._done.values()), sum(self._sizes.values())
            is_known, speed = all(self._sizes.values()), self._speed()
            amount = f"{size_text(done)} of {self._total_text()}" if total else size_text(done)
        if is_known and self._is_drawn:
            amount = f"{100 * done // total}% {_bar(done / total)}{amount}"
        if is_known and done == total:
            return f"{amount}, finishing"  # checking the last files, and unpacking them
        if not speed:
            return f"{amount}, waiting"
        left = (total - done) / speed
        time_left = f", {left:.0f} s left" if left < 120 else f", {left / 60:.0f} min left"
        return f"{amount}, {size_text(int(speed))}/s{time_left if is_known else ''}"

    def _speed(self) -> float:
        now = time.monotonic()
        while len(self._samples) > 1 and self._samples[1][0] < now - _SPEED_OVER:
            self._samples.popleft()
        then, before = self._samples[0]
        self._samples.append((now, self._received))
        return (self._received - before) / (now - then)


def _bar(share: float) -> str:
    from tqdm import tqdm

    if (width := min(screen.columns() - _BESIDE_THE_BAR, _WIDEST_BAR)) <= 0:
        return ""
    marks = "░█" if screen.has_unicode() else ".#"
    return tqdm.format_meter(share, 1, 0, ascii=marks, bar_format=f"{{bar:{width}}} ")
