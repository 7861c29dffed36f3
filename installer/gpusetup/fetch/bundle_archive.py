"""A bundle: one plain tar file with a recipe, all its files, and gpusetup itself.

    bundle.json          format, recipe, and the SHA-256 of every other member
    setup.sh             sets gpusetup up from the next member, with no network and no Python
    gpusetup.tar.gz      gpusetup with a Python of its own
    files/SHA256/NAME    packages, wheels and NVIDIA's files
    built/KEY/NAME       wheels that were built from source

Members are never unpacked under their own names: each is copied to the place of its hash.
`fleet` also sends hosts bundles that hold the recipe alone.
"""

import json
import tarfile
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from gpusetup.base import files
from gpusetup.base.errors import BadInput, Failure
from gpusetup.fetch import cache
from gpusetup.fetch.checking import copy_and_hash
from gpusetup.model.artifact import Artifact

FORMAT = 1
INDEX, SETUP, PORTABLE = "bundle.json", "setup.sh", "gpusetup.tar.gz"
LARGEST_INDEX = 16 << 20
MOST_MEMBERS = 20_000


def member_of(artifact: Artifact) -> str:
    return f"files/{artifact.sha256}/{artifact.name}"


class BundleArchive:
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise BadInput(f"{path} is not a bundle, which is a plain file.")
        self.path = path

    def sha256_of(self, name: str) -> str:
        if name not in self._index["members"]:
            raise self._damaged(f"it has no {name}")
        return str(self._index["members"][name])

    def size_of(self, artifact: Artifact) -> int | None:
        member = self._members.get(member_of(artifact))
        return member.size if member else None

    def members_in(self, folder: str) -> list[str]:
        return [name for name in self._index["members"] if name.rpartition("/")[0] == folder]

    def verify(self, skip: Iterable[str] = ()) -> None:
        """Hashes every member but those named."""
        for name in self._index["members"].keys() - set(skip):
            self._copy(name, None)

    def extract(self, name: str, target: Path) -> None:
        """Writes one member to a file, checked."""
        self._copy(name, target, self.sha256_of(name))

    def copy_to_cache(self, wanted: list[Artifact], then: Callable[[Artifact], None]) -> None:
        """Takes what the bundle has of these files. Damage anywhere in it is refused."""
        here = [artifact for artifact in wanted if member_of(artifact) in self._index["members"]]
        for artifact in here:
            copy = cache.path_of(artifact).with_name(f"{artifact.name}.copy")
            copy.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._copy(member_of(artifact), copy, artifact.sha256)
                cache.admit(artifact, copy)
            finally:
                copy.unlink(missing_ok=True)
            then(artifact)
        self.verify(skip=map(member_of, here))

    def _copy(self, name: str, target: Path | None, sha256: str | None = None) -> None:
        with tarfile.open(self.path, "r:") as archive:
            content = archive.extractfile(self._members[name])
            assert content is not None
            if copy_and_hash(content, target) != (sha256 or self._index["members"][name]):
                raise self._damaged(f"{PurePosixPath(name).name} has the wrong SHA-256")

    @cached_property
    def _members(self) -> dict[str, tarfile.TarInfo]:
        members: dict[str, tarfile.TarInfo] = {}
        try:
            with tarfile.open(self.path, "r:") as archive:
                for count, member in enumerate(archive):
                    place = PurePosixPath(member.name)
                    if (
                        place.is_absolute()
                        or ".." in place.parts
                        or member.issym()
                        or member.islnk()
                    ):
                        raise self._damaged(f"{member.name} is a path that may leave its folder")
                    if not (member.isdir() or member.type in (tarfile.REGTYPE, tarfile.AREGTYPE)):
                        raise self._damaged(f"{member.name} is not a plain file")
                    if count > MOST_MEMBERS:
                        raise self._damaged(f"it has over {MOST_MEMBERS} members")
                    if not member.isdir():
                        members[str(place)] = member
                end = archive.offset + 2 * tarfile.BLOCKSIZE
        except (tarfile.TarError, ValueError) as error:
            problem = "it is cut short" if members else f"it is not a plain tar file ({error})"
            raise self._damaged(problem) from None
        if (size := self.path.stat().st_size) < end or size % tarfile.BLOCKSIZE:
            raise self._damaged("it is cut short")
        return members

    @cached_property
    def _index(self) -> dict[str, Any]:
        member = self._members.get(INDEX)
        if member is None or member.size > LARGEST_INDEX:
            raise self._damaged(f"it has no usable {INDEX}")
        with self.path.open("rb") as file:
            file.seek(member.offset_data)
            text = file.read(member.size)
        try:
            index: dict[str, Any] = json.loads(text)
            if index["format"] > FORMAT:
                raise BadInput(f"{self.path} was made by a newer gpusetup.", "Upgrade gpusetup.")
            digest = files.digest_of({key: index[key] for key in ("recipe", "members")})
            listed, intact = {INDEX, *index["members"].keys()}, digest == index["digest"]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise self._damaged(f"its {INDEX} cannot be read") from None
        if not intact:
            raise self._damaged(f"its {INDEX} has been changed")
        if lacking := listed - self._members.keys():
            raise self._damaged(
                f"it lacks {PurePosixPath(min(lacking)).name}, and may be cut short"
            )
        if foreign := self._members.keys() - listed:
            raise self._damaged(f"it holds {min(foreign)}, which its {INDEX} does not list")
        return index

    def _damaged(self, problem: str) -> Failure:
        return BadInput(
            f"{self.path} is not a bundle, or is damaged: {problem}.",
            "Nothing was changed. Copy it again, or make a new one with `gpusetup bundle`.",
        )
