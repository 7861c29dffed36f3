"""Writes a zip file's members into a folder."""

import os
from collections.abc import Iterable

MOST_FILES = 500_000
_FLUSH_EVERY = 32 << 20


def path_inside(name: str) -> str | None:
    """A member's path, unless that leaves the folder."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    is_safe = parts and not name.startswith("/") and ".." not in parts and "\0" not in name
    return "/".join(parts) if is_safe else None


class MemberFolder:
    """It gets plain read-only files and never a link, so no later path can lead out of it."""

    def __init__(self, folder: str, is_cold: bool = False) -> None:
        """Cold files go to disk at once and leave the page cache, which others may need more."""
        self.top, self._is_cold, self._made = f"{folder}/", is_cold, set[str]()

    def write(self, path: str, blocks: Iterable[bytes]) -> None:
        if (parent := path.rpartition("/")[0]) not in self._made:
            os.makedirs(self.top + parent, exist_ok=True)
            self._made.add(parent)
        file, unflushed = os.open(self.top + path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), 0
        try:
            for block in blocks:
                unflushed += len(block)
                while (written := os.write(file, block)) < len(block):
                    block = block[written:]
                if self._is_cold and unflushed > _FLUSH_EVERY:
                    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
                    unflushed = 0
        finally:
            os.close(file)
