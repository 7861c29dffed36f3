"""The cache's layout. A file takes its place here only once its hash has matched.

files/SHA256/NAME   checked downloads
conda/, uv/         the same unpacked, for rattler and uv to link into stacks
built/KEY/NAME      wheels that were built from source
seals/SHA256        dated when that file was unpacked: anything newer has been changed
"""

import os
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.files import sha256_of
from gpusetup.model.artifact import Artifact

# A checked file gets this mtime, so that any later write to it shows without hashing it again.
_CHECKED = 946_684_800
# Unpacked over packed size. The catalogue's stacks lie between 2 and 3.
GROWTH = 2.6


def path_of(artifact: Artifact) -> Path:
    return folders.cache() / "files" / artifact.sha256 / artifact.name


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


def room_for(artifact: Artifact, size: int) -> int:
    unpacks = artifact.kind != "nvidia" and sealed_at(artifact) is None
    return (0 if has(artifact) else size) + (int(size * GROWTH) if unpacks else 0)


def _seal_of(artifact: Artifact) -> Path:
    return folders.cache() / "seals" / artifact.sha256
