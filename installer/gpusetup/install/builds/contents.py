"""What a folder or an archive of source holds."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from gpusetup.base import files
from gpusetup.base.errors import BadInput

MOST_FILES = 200_000
LARGEST_HASHED = 10 << 20  # a larger file is data, and counts by its size
_NOT_SOURCE = re.compile(r"\..*|__pycache__|.*\.(egg-info|dist-info|pyc|o|so)")
_BUILT_AT_THE_TOP = ("build", "dist")
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


@cache
def digest_of_source(path: Path) -> str:
    """What a build leaves in a folder does not count, so building it does not change this."""
    if not path.is_dir():
        return files.sha256_of(path)
    return files.digest_of(sorted((name, _content(path / name)) for name in _source_files(path)))


def has_cuda_code(folder: Path) -> bool:
    return any(name.endswith(".cu") for name in _source_files(folder))


def _source_files(top: Path) -> Iterator[str]:
    count = 0
    for folder, children, names in os.walk(top):
        inside = Path(folder).relative_to(top)
        if inside.parts and _ENVIRONMENT_MARKS & {*children, *names}:
            children.clear()
            continue
        built = () if inside.parts else _BUILT_AT_THE_TOP
        children[:] = [n for n in children if not _NOT_SOURCE.fullmatch(n) and n not in built]
        if (count := count + len(names)) > MOST_FILES:
            hint = "Name the package's own folder, or move the data out of it."
            raise BadInput(f"{top} holds over {MOST_FILES:,} files.", hint)
        yield from (str(inside / name) for name in names if not _NOT_SOURCE.fullmatch(name))


def _content(file: Path) -> str | int | None:
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return None
    size = file.stat().st_size
    return size if size > LARGEST_HASHED else files.sha256_of(file)
