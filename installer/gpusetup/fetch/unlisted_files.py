"""Learns about a package's file that no lock lists yet, with as little downloading as will do."""

import io
import re
import tempfile
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.errors import Unreachable
from gpusetup.fetch import cache, settings
from gpusetup.fetch.checking import copy_and_hash
from gpusetup.fetch.download import Download
from gpusetup.fetch.index import ListedFile
from gpusetup.fetch.retrying import require_success, with_retries
from gpusetup.fetch.session import Session
from gpusetup.fetch.unpacked_wheels import RECORD
from gpusetup.model.artifact import Artifact

_BLOCK = 1 << 18


def fetch_file(session: Session, listed: ListedFile, project: str) -> Artifact:
    """Into the cache. Where no hash is listed, it is that of what arrives."""
    artifact = Artifact("wheel", listed.name, listed.sha256 or "", None, project)
    if listed.sha256 and cache.has(artifact):
        return replace(artifact, size=cache.known_size(artifact))
    folders.cache().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folders.cache(), prefix="unpack-") as scratch:
        copy = Path(scratch, "file")
        if path := settings.local_folder(listed.url):
            with path.open("rb") as file:
                sha256 = copy_and_hash(file, copy)
        else:
            stop = threading.Event()
            sha256 = Download(session, listed.url, copy, None, stop, lambda *_: None).run()
        if not listed.may_be(sha256):
            raise Unreachable(f"{listed.url} has another SHA-256 than it should have.")
        artifact = replace(artifact, sha256=sha256, size=copy.stat().st_size)
        cache.path_of(artifact).parent.mkdir(parents=True, exist_ok=True)
        cache.admit(artifact, copy)
    return artifact


def look_into_wheel(session: Session, listed: ListedFile, project: str) -> tuple[Artifact, str]:
    """With its RECORD, which is all that is downloaded where the server allows that."""
    if listed.sha256 and not settings.local_folder(listed.url):
        try:
            remote = RangedFile(session, listed.url)
            record = _record_in(io.BufferedReader(remote, _BLOCK))
            return Artifact("wheel", listed.name, listed.sha256, remote.size, project), record
        except _NoRanges:
            pass
    artifact = fetch_file(session, listed, project)
    with cache.path_of(artifact).open("rb") as file:
        return artifact, _record_in(file)


def _record_in(file: io.BufferedIOBase) -> str:
    try:
        with zipfile.ZipFile(file) as wheel:
            name = next(filter(RECORD.fullmatch, wheel.namelist()), None)
            return wheel.read(name).decode(errors="surrogateescape") if name else ""
    except zipfile.BadZipFile:
        return ""


class _NoRanges(Exception):
    pass


class RangedFile(io.RawIOBase):
    def __init__(self, session: Session, url: str) -> None:
        self._session, self._url, self._position = session, url, 0
        self.size = self._get(0, 1)[1]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max((0, self._position, self.size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        end = min(self._position + len(buffer), self.size)
        content = self._get(self._position, end)[0] if end > self._position else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def _get(self, start: int, end: int) -> tuple[bytes, int]:
        """With the whole file's size."""

        def attempt() -> tuple[bytes, int]:
            headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
            with self._session.get(self._url, headers) as response:
                require_success(response)
                given = response.headers.get("Content-Range", "")
                if not (whole := re.fullmatch(rf"bytes {start}-{end - 1}/(\d+)", given)):
                    raise _NoRanges
                return response.content[: end - start], int(whole[1])

        return with_retries(self._url, attempt, threading.Event())
