"""Wheels that were built here or came in a bundle: `built/KEY/NAME.whl` in the cache.

The key is a digest of the source and of all that the wheel was built against.
"""

import os
import tempfile
from pathlib import Path

from gpusetup.base import files, folders, moving
from gpusetup.fetch.bundle_archive import BundleArchive

FOLDER = "built"
_HASH = "sha256"


def folder_of(key: str) -> Path:
    return folders.cache() / FOLDER / key


def find(key: str) -> Path | None:
    """Without `is_intact`, which takes seconds for a large one."""
    is_whole = (folder_of(key) / _HASH).exists()
    return next(folder_of(key).glob("*.whl"), None) if is_whole else None


def is_intact(wheel: Path) -> bool:
    return (wheel.parent / _HASH).read_bytes() == files.sha256_of(wheel).encode()


def admit(key: str, wheel: Path) -> Path:
    """Its hash is written last, so one that was cut short is never found."""
    drop(key)
    (folder := folder_of(key)).mkdir(parents=True)
    moving.duplicate(wheel, place := folder / wheel.name)
    os.chmod(place, 0o444)
    files.write_atomically(folder / _HASH, files.sha256_of(place).encode())
    return place


def drop(key: str) -> None:
    files.remove(folder_of(key))


def take_from(bundle: Path, key: str) -> None:
    """If it has that wheel."""
    archive = BundleArchive(bundle)
    for name in archive.members_in(f"{FOLDER}/{key}"):
        folders.cache().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folders.cache(), prefix="unpack-") as scratch:
            archive.extract(name, wheel := Path(scratch, os.path.basename(name)))
            admit(key, wheel)


def member_of(key: str, wheel: Path) -> str:
    """Its name in a bundle."""
    return f"{FOLDER}/{key}/{wheel.name}"
