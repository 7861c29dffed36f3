"""What a source archive depends on and takes to build, read without running it.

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
from typing import Any, NamedTuple

from gpusetup.base.decoding import decode
from gpusetup.model.frameworks import KINDS

_METADATA = re.compile(r"[^/]+/(PKG-INFO|(?:[^/]+/)?[^/]+\.egg-info/requires\.txt)")
SETUP_FILES = ("setup.py", "pyproject.toml")
_SETUP = re.compile(rf"[^/]+/({'|'.join(map(re.escape, SETUP_FILES))})")
_TO_COMPILE = re.compile(r"\.(c|cc|cpp|cxx|cu|pyx|rs|f|f90)$", re.IGNORECASE)
_NOT_BUILT = re.compile(r"/(tests?|docs?|examples?|benchmarks?)/")
_RUNS_NVCC = re.compile(r"""["']nvcc["']""")
_FRAMEWORKS = "|".join(KINDS)
# An import in setup.py, or an entry of `requires` in pyproject.toml.
_NEEDS_FRAMEWORK = re.compile(
    rf"^[ \t]*(?:import|from) +(?:{_FRAMEWORKS})\b"
    rf"""|^requires *= *\[(?:[^\[\]]|\[\w+\])*?["'](?:{_FRAMEWORKS})(?![\w.-])""",
    re.MULTILINE,
)
MAX_BYTES = 10**7


class ArchiveContents(NamedTuple):
    requirements: list[str] | None = None
    compiles: bool = False
    takes_nvcc: bool = False
    needs_framework: bool = False  # to be built


class _ArchivedFiles(Distribution):
    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Path:
        return Path(path)


def requirements_in(archive: bytes) -> list[str] | None:
    """None where it has no metadata."""
    files = _files(archive, _METADATA)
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


def contents_of(archive: bytes) -> ArchiveContents:
    built = [name for name in member_names(archive) if not _NOT_BUILT.search(name)]
    setup = "\n".join(decode(content) for _, content in _files(archive, _SETUP))
    compiles = any(map(_TO_COMPILE.search, built))
    return ArchiveContents(
        requirements_in(archive),
        compiles,
        takes_nvcc=any(name.endswith(".cu") for name in built)
        or (compiles and _RUNS_NVCC.search(setup) is not None),
        needs_framework=_NEEDS_FRAMEWORK.search(setup) is not None,
    )


def needs_stack_to_build(setup: str) -> bool:
    """By the text of one of `SETUP_FILES`."""
    return bool(_NEEDS_FRAMEWORK.search(setup) or _RUNS_NVCC.search(setup))


def _files(archive: bytes, pattern: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    try:
        if archive.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(archive)) as zipped:
                for name in filter(pattern.fullmatch, zipped.namelist()):
                    with zipped.open(name) as file:
                        yield name, file.read(MAX_BYTES)
            return
        with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
            for entry in (each for each in opened if each.isfile()):
                if pattern.fullmatch(entry.name) and (member := opened.extractfile(entry)):
                    yield entry.name, member.read(MAX_BYTES)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, OSError):
        return
