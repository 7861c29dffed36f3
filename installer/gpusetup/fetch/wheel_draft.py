"""Unpacks a wheel into a private folder while it arrives, which counts once the hash has matched.

A large one gets a process, as threads would spend their time waiting for Python's lock.
"""

import json
import os
import subprocess
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpusetup.base import files, log
from gpusetup.base.errors import Failure
from gpusetup.base.programs import start_module
from gpusetup.base.units import size_text
from gpusetup.fetch import cache, unpacked_wheels
from gpusetup.fetch.member_files import MOST_FILES, MemberFolder, path_inside
from gpusetup.fetch.stopping import POLL, Stopped
from gpusetup.model.artifact import Artifact

OWN_PROCESS = 4 << 20
_TELL_EVERY = 1 << 20


class WheelDraft:
    def __init__(self, wheel: Artifact, stop: threading.Event) -> None:
        self._wheel, self._stop = wheel, stop
        self._folder = unpacked_wheels.folder_of(wheel).with_suffix(".draft")
        self._files = self._folder / unpacked_wheels.FILES
        self._process: subprocess.Popen[bytes] | None = None
        self._told = 0

    def __enter__(self) -> "WheelDraft":
        return self

    def __exit__(self, *_: object) -> None:
        self._discard()

    def begin(self, path: Path) -> None:
        self._discard()
        self._folder.mkdir(0o700, parents=True)
        if (size := cache.known_size(self._wheel) or 0) >= OWN_PROCESS:
            # The file is renamed once it is whole, which may be before the process has opened it.
            with path.open("rb") as file:
                limit, use = unchecked_limit(size), "cold" if self._wheel.is_cuda else "hot"
                arguments = [str(file.fileno()), str(self._files), str(limit), use]
                self._process = start_module("fetch.zip_stream", arguments, [file.fileno()])

    def advance(self, end: int) -> None:
        if end >= self._told + _TELL_EVERY:
            self._tell(end)

    def _tell(self, end: int) -> None:
        self._told = end
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                os.write(self._process.stdin.fileno(), b"%d\n" % end)

    def complete(self, has_followed: bool) -> None:
        """The archive must be in the cache. `has_followed` says that it is what last began."""
        archive = cache.path_of(self._wheel)
        if not has_followed:
            self.begin(archive)
        made = self._made_so_far(archive.stat().st_size)
        try:
            with zipfile.ZipFile(archive) as directory:
                sizes = self._make_equal_to(directory, made)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
            raise Failure(f"{archive.name} cannot be unpacked: {error}.") from None
        unpacked_wheels.admit(self._wheel, self._folder, sizes)

    def _discard(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
        self._process, self._told = None, 0
        files.remove(self._folder)

    def _made_so_far(self, size: int) -> dict[str, list[int] | None]:
        self._tell(size)
        while self._process:
            if self._stop.is_set():
                raise Stopped
            try:
                made, said = self._process.communicate(timeout=POLL)
            except subprocess.TimeoutExpired:
                continue
            if self._process.returncode == 0:
                return dict(json.loads(made))
            log.write(f"Unpacking {self._wheel.name} early failed: {said.decode(errors='replace')}")
            files.remove(self._files)
            break
        return {}

    def _make_equal_to(
        self, directory: zipfile.ZipFile, made: dict[str, list[int] | None]
    ) -> dict[str, int]:
        """The directory at a zip file's end decides what it holds, and alone has the modes."""
        members, folder = self._members_of(directory), MemberFolder(str(self._files))
        listed = {path: [m.header_offset, m.file_size, m.CRC] for path, m in members.items()}
        for path in [path for path in made if made[path] != listed.get(path, [])]:
            os.unlink(folder.top + path)
            del made[path]
        for path, member in members.items():
            if path not in made:
                folder.write(path, self._blocks(directory, member))
            if member.external_attr >> 16 & 0o111:
                os.chmod(folder.top + path, 0o555)
        return {path: member.file_size for path, member in members.items()}

    def _blocks(self, directory: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
        with directory.open(member) as content:
            while block := content.read(1 << 20):
                if self._stop.is_set():
                    raise Stopped
                yield block

    def _members_of(self, directory: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
        name, members = self._wheel.name, {}
        for member in directory.infolist():
            if member.filename.endswith("/"):
                continue
            if (path := path_inside(member.filename)) is None:
                raise Failure(f"{name} holds a path that leaves its folder: {member.filename!r}")
            members[path] = member
        size = sum(member.file_size for member in members.values())
        if size > (limit := checked_limit(cache.path_of(self._wheel).stat().st_size)):
            raise Failure(
                f"{name} would unpack to {size_text(size)}; its limit is {size_text(limit)}."
            )
        if len(members) > MOST_FILES:
            raise Failure(f"{name} holds over {MOST_FILES} files.")
        return members


def unchecked_limit(packed: int) -> int:
    """What is past it waits until the hash has matched."""
    return 10 * packed


def checked_limit(packed: int) -> int:
    return (256 << 20) + 50 * packed


def unpack(wheel: Artifact) -> None:
    """From its archive in the cache, unless that is done."""
    if not unpacked_wheels.is_intact(wheel):
        with WheelDraft(wheel, threading.Event()) as draft:
            draft.complete(has_followed=False)
