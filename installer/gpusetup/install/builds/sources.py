"""Lays a package's source out as a folder."""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.errors import Failure
from gpusetup.fetch.archives import extract_tar
from gpusetup.fetch.repositories import PREFIX, Repository
from gpusetup.install.builds.folder import SourceFolder


@contextmanager
def workplace() -> Iterator[Path]:
    """In the cache, which has more room than /tmp, unless its path would need quoting."""
    folders.cache().mkdir(parents=True, exist_ok=True)
    parent = folders.cache() if re.fullmatch(r"[\w./+-]+", str(folders.cache())) else None
    with tempfile.TemporaryDirectory(dir=parent, prefix="unpack-") as name:
        yield Path(name)


def source_folder(location: str, scratch: Path, offline: bool) -> tuple[SourceFolder, str]:
    """Also the location, pinned to its commit where it is a repository's."""
    if location.startswith(PREFIX):
        if offline and not location.startswith(f"{PREFIX}file:"):
            raise Failure("--offline forbids fetching its repository")
        repository = Repository.at(location).check_out(scratch / "source")
        folder = SourceFolder(scratch / "source" / repository.subdirectory, False)
        location = repository.location
    elif (folder := SourceFolder.named(location)).path.is_file():
        folder = SourceFolder(_unpacked(folder.path, scratch / "source"), False)
    folder.require_package()
    return folder, location


def _unpacked(archive: Path, folder: Path) -> Path:
    folder.mkdir()
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
    else:
        extract_tar(archive, folder)
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder
