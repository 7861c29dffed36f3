"""What a source archive depends on, read from the archive where its build cannot be asked.

The resolver builds on gpusetup's own Python, on which an old setup.py often fails. The archive
holds the answer that it gave on its author's machine.
"""

import io
import re
import tarfile
import zipfile
from collections.abc import Iterator
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from gpusetup.base.decoding import decode

_METADATA = re.compile(r"[^/]+/(PKG-INFO|(?:[^/]+/)?[^/]+\.egg-info/requires\.txt)")
MAX_BYTES = 10**7


class _ArchivedFiles(Distribution):
    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(path)


def requirements_in(archive: bytes) -> list[str] | None:
    """None where it has no metadata."""
    files = _metadata_files(archive)
    texts = {name.rpartition("/")[2]: decode(content) for name, content in files}
    return _ArchivedFiles(texts).requires or [] if "PKG-INFO" in texts else None


def member_names(archive: bytes) -> list[str]:
    try:
        if archive.startswith(b"PK"):
            return zipfile.ZipFile(io.BytesIO(archive)).namelist()
        with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
            return opened.getnames()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError):
        return []  # uv says what is wrong with it


def _metadata_files(archive: bytes) -> Iterator[tuple[str, bytes]]:
    for name in filter(_METADATA.fullmatch, member_names(archive)):
        if archive.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(archive)).open(name) as file:
                yield name, file.read(MAX_BYTES)
            continue
        with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
            if opened.getmember(name).isfile() and (member := opened.extractfile(name)):
                yield name, member.read(MAX_BYTES)
