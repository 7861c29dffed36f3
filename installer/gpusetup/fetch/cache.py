"""The cache's layout. A file takes its place here only once its hash has matched.

files/SHA256/NAME   checked downloads; an install deletes the large ones that it has unpacked
conda/, wheels/     the same unpacked, to be linked into stacks
uv/                 uv's own: what it has read of indexes, and built from source archives
built/KEY/NAME      wheels that were built from source
seals/SHA256        dated when that file was unpacked: anything newer has been changed
"""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gpusetup.base import folders, log
from gpusetup.base.files import sha256_of
from gpusetup.fetch.stopping import POLL, Stopped
from gpusetup.model import sizes
from gpusetup.model.artifact import Artifact

# A checked file gets this mtime, so that any later write to it shows without hashing it again.
_CHECKED = 946_684_800
# Unpacked over packed size, for a package that profiles/tables/sizes.toml does not have.
GROWTH = 2.6
_ARCHIVES_AT_ONCE = 3
# Smaller archives cost little room, and repair a changed copy with no network.
LARGEST_KEPT = 4 << 20


def path_of(artifact: Artifact) -> Path:
    return folders.cache().joinpath("files", artifact.sha256, artifact.name)


def has(artifact: Artifact) -> bool:
    try:
        facts = path_of(artifact).stat()
    except OSError:
        return False
    return facts.st_mtime == _CHECKED and artifact.size in (None, facts.st_size)


def known_size(artifact: Artifact) -> int | None:
    return path_of(artifact).stat().st_size if has(artifact) else artifact.size


def admit(artifact: Artifact, checked: Path) -> None:
    """Moves a file whose hash has matched into place."""
    checked.chmod(0o444)
    os.utime(checked, (_CHECKED, _CHECKED))
    checked.replace(path_of(artifact))


def drop_if_large(artifact: Artifact) -> None:
    if not _is_kept(artifact, known_size(artifact) or 0):
        path_of(artifact).unlink(missing_ok=True)


@contextmanager
def alone_with(artifact: Artifact, stop: threading.Event, purpose: str = "") -> Iterator[None]:
    """Hosts that share a home share its cache, and must not write one file at once."""
    from gpusetup.base.file_locks import LockHolder, try_lock

    path = path_of(artifact).with_name(f"{purpose}.lock")
    path.parent.mkdir(parents=True, exist_ok=True)
    while isinstance(found := try_lock(path), LockHolder):
        if found.claim and found.host and not found.is_here:
            log.say_once(found.waiting_text)
        if stop.wait(POLL):
            raise Stopped
    try:
        yield
    finally:
        found.release()


def recheck(artifact: Artifact) -> bool:
    """Hashes a cached file that was touched, and keeps it only if it is still right."""
    path = path_of(artifact)
    if path.is_file() and sha256_of(path) == artifact.sha256:
        admit(artifact, path)
        return True
    path.unlink(missing_ok=True)
    return False


def seal(artifact: Artifact) -> None:
    _seal_of(artifact).parent.mkdir(parents=True, exist_ok=True)
    _seal_of(artifact).touch()


def unseal(artifact: Artifact) -> None:
    _seal_of(artifact).unlink(missing_ok=True)


def sealed_at(artifact: Artifact) -> float | None:
    try:
        return _seal_of(artifact).stat().st_mtime
    except OSError:
        return None


def unpacked_size(artifact: Artifact, size: int) -> int:
    measured = sizes.unpacked_size(artifact.package, size) if size > LARGEST_KEPT else None
    return measured or int(size * GROWTH)


def room_for(artifact: Artifact, size: int) -> int:
    """What it adds to the cache for good."""
    if sealed_at(artifact) or (folders.cache() / "wheels" / artifact.sha256).is_dir():
        return 0
    unpacked = 0 if artifact.kind == "nvidia" else unpacked_size(artifact, size)
    return unpacked + (size if _is_kept(artifact, size) and not has(artifact) else 0)


class Room(NamedTuple):
    lasting: int
    most: int  # with the archives that are still unpacking


def room_for_all(files: Mapping[Artifact, int]) -> Room:
    """The largest archives unpack first, a few at a time."""
    rooms = {artifact: room_for(artifact, size) for artifact, size in files.items()}
    passing = [each for each in files if rooms[each] and not _is_kept(each, files[each])]
    passing.sort(key=lambda each: -files[each])
    most = total = sum(rooms.values())
    archives = [0 if has(each) else files[each] for each in passing]
    for done in range(len(passing)):
        later = sum(rooms[each] for each in passing[done + _ARCHIVES_AT_ONCE :])
        most = max(most, total - later + sum(archives[done : done + _ARCHIVES_AT_ONCE]))
    return Room(total, most)


def _is_kept(artifact: Artifact, size: int) -> bool:
    return artifact.kind == "nvidia" or artifact.stays_packed or size <= LARGEST_KEPT


def _seal_of(artifact: Artifact) -> Path:
    return folders.cache() / "seals" / artifact.sha256
