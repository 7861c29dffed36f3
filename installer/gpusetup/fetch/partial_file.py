"""A file that is still arriving. A note beside it lists the ranges that it lacks."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from gpusetup.base.files import sha256_of
from gpusetup.fetch.stopping import Stopped

FORMAT = 1
_SAVE_BYTES = 8 << 20
_SAVE_SECONDS = 1.0


@dataclass(eq=False)
class Range:
    position: int
    end: int | None  # None until the server has told the size

    @property
    def is_full(self) -> bool:
        return self.end is not None and self.position >= self.end


class Follower(Protocol):
    """Reads a file while it arrives."""

    def begin(self, path: Path) -> None:
        """Whatever it has read before is void."""

    def advance(self, end: int) -> None:
        """The file has no gap up to there."""


class PartialFile:
    """Once closed it refuses writes, which ends the threads that were left in a stalled read."""

    def __init__(
        self, path: Path, expected: int | None, resume: bool, follower: Follower | None = None
    ) -> None:
        self._path, self._note = path, path.with_name(f"{path.name}.ranges")
        self.size: int | None = None
        self.ranges = [Range(0, None)]
        if not (resume and self._read_note(expected)):
            self._note.unlink(missing_ok=True)
            path.unlink(missing_ok=True)
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
        self._lock, self._closed = threading.Lock(), False
        self._digest, self._hashed = hashlib.sha256(), 0
        self._saved_done, self._saved_at = self.done, time.monotonic()
        self._follower = follower
        if follower:
            follower.begin(path)

    @property
    def done(self) -> int:
        if self.size is None:
            return self.ranges[0].position
        return self.size - sum((span.end or 0) - span.position for span in self.ranges)

    def divide(self, size: int, count: int) -> list[Range]:
        """Shares out what is missing. Returns the ranges after the first."""
        with self._writing():
            first = self.ranges[0]
            edges = [first.position + (size - first.position) * n // count for n in range(count)]
            others = list(map(Range, edges[1:], [*edges[2:], size]))
            first.end = others[0].position if others else size
            self.size, self.ranges = size, [first, *others]
            return others

    def start_over(self, size: int | None) -> None:
        with self._writing():
            if self._follower and self.done:
                self._follower.begin(self._path)
            os.ftruncate(self._file, 0)
            self._digest, self._hashed = hashlib.sha256(), 0
            self.ranges[0].position = 0
            self.size = self.ranges[0].end = size

    def append(self, span: Range, block: bytes) -> None:
        with self._writing():
            written = 0
            while written < len(block):
                written += os.pwrite(self._file, block[written:], span.position + written)
            if len(self.ranges) == 1 and span.position == self._hashed:
                self._digest.update(block)
                self._hashed += len(block)
            span.position += len(block)
            if self._follower:
                gaps = (each.position for each in self.ranges if not each.is_full)
                self._follower.advance(next(gaps, self.size or 0))
            overdue = time.monotonic() - self._saved_at > _SAVE_SECONDS
            if overdue or self.done - self._saved_done > min(_SAVE_BYTES, self.done // 2 + 2**18):
                self._write_note()

    def finish(self) -> str:
        """Returns the SHA-256 of the whole."""
        self._shut()
        self._note.unlink(missing_ok=True)
        if self._hashed == self._path.stat().st_size:
            return self._digest.hexdigest()
        return sha256_of(self._path)

    def close(self) -> None:
        if self._closed:
            return
        self._shut()
        if self.done:
            self._write_note()
        else:
            self._path.unlink(missing_ok=True)

    def _shut(self) -> None:
        with self._writing():
            self._closed = True
            os.close(self._file)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise Stopped
            yield

    def _write_note(self) -> None:
        self._saved_done, self._saved_at = self.done, time.monotonic()
        ranges = [[span.position, span.end] for span in self.ranges]
        note = json.dumps({"format": FORMAT, "size": self.size, "ranges": ranges}).encode()
        # In place, as replacing a file waits for the disk. At worst the chance to resume is lost.
        with (
            suppress(OSError),
            open(os.open(self._note, os.O_RDWR | os.O_CREAT, 0o644), "wb") as file,
        ):
            file.write(note.ljust(os.fstat(file.fileno()).st_size))

    def _read_note(self, expected: int | None) -> bool:
        try:
            note = json.loads(self._note.read_bytes())
            size = None if note["size"] is None else int(note["size"])
            ranges = [Range(int(at), size and int(end)) for at, end in note["ranges"]]
            usable = note["format"] == FORMAT and (None in (size, expected) or size == expected)
        except (OSError, ValueError, KeyError, TypeError):
            return False
        edges = [0, *(edge for span in ranges for edge in (span.position, span.end) if edge)]
        in_order = edges == sorted(edges)
        if not (usable and ranges and in_order and self._path.is_file()):
            return False
        self.size, self.ranges = size, ranges
        return True
