"""Source archives with a requirement that only old tools accept, such as "opencv-python>=3."."""

import shutil
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from gpusetup.base.errors import Failure
from gpusetup.base.programs import run_program

_FIELD = b"Requires-Dist:"


def is_refused_metadata(failure: Failure) -> bool:
    return "has invalid metadata" in failure.message or "parse metadata from" in failure.message


def wheel_without_loose_requirements(archive: Path, python: Path, scratch: Path) -> Path:
    """Built by the stack's own setuptools and wheel, which are as old as the archive."""
    shutil.unpack_archive(archive, scratch / "source")
    script = next((scratch / "source").glob("*/setup.py"), None)
    if script is None:
        raise Failure(f"{archive.name} has metadata that cannot be read.", "Pin another version.")
    run_program([python, script, "bdist_wheel", "-d", scratch / "built"], folder=script.parent)
    run_program([python, "-m", "wheel", "unpack", "-d", scratch, *scratch.glob("built/*.whl")])
    metadata = next(scratch.glob("*/*.dist-info/METADATA"))
    lines = metadata.read_bytes().splitlines(keepends=True)
    metadata.write_bytes(b"".join(line for line in lines if _is_valid(line)))
    run_program([python, "-m", "wheel", "pack", "-d", scratch, metadata.parents[1]])
    return next(scratch.glob("*.whl"))


def _is_valid(line: bytes) -> bool:
    try:
        return not line.startswith(_FIELD) or bool(
            Requirement(line[len(_FIELD) :].decode().strip())
        )
    except (InvalidRequirement, UnicodeDecodeError):
        return False
