"""A journal's `changes.jsonl`: one change a line, the oldest first."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.errors import Failure
from gpusetup.transaction.changes import Change, change_from_json

_REVERTED = b"#"  # in place of a line's first byte


@dataclass(frozen=True)
class ChangeLine:
    offset: int
    step: str
    change: Change


class ChangeList:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, step: str, change: Change) -> None:
        with self.path.open("ab") as file:
            file.write(_encoded(step, change))
            file.flush()
            os.fsync(file.fileno())

    def read(self) -> list[ChangeLine]:
        if not self.path.exists():
            return []
        lines, offset = [], 0
        # The piece after the last line end is empty, or a change that was never acted on.
        for number, line in enumerate(self.path.read_bytes().split(b"\n")[:-1], 1):
            try:
                if not line.startswith(_REVERTED + b'"step"'):
                    data = json.loads(line)
                    lines.append(ChangeLine(offset, data.pop("step"), change_from_json(data)))
            except (ValueError, LookupError, TypeError, AttributeError):
                raise Failure(f"{folders.tilde(self.path)} is damaged at line {number}") from None
            offset += len(line) + 1
        return lines

    def strike(self, line: ChangeLine, with_later: bool) -> None:
        """Takes a line out, in one step that needs no free space."""
        with self.path.open("r+b") as file:
            if with_later:
                file.truncate(line.offset)
            else:
                os.pwrite(file.fileno(), _REVERTED, line.offset)
            os.fsync(file.fileno())

    def replace(self, lines: Iterable[ChangeLine]) -> None:
        files.write_atomically(self.path, b"".join(_encoded(ln.step, ln.change) for ln in lines))


def _encoded(step: str, change: Change) -> bytes:
    return json.dumps({"step": step, **change.to_json()}).encode() + b"\n"
