"""Builds gpusetup.tar.gz, and keeps it in the cache under a digest of what went into it.

    bin/gpusetup    the command
    python/         Python, with gpusetup and its libraries in site-packages

It is one tar stream in several gzip members: Python, gpusetup, and what only an install needs.
So new code packs one small member again, and the first two make a quarter-size archive that
can plan and diagnose.
"""

import gzip
import os
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from gpusetup import __version__
from gpusetup.base import files, folders, log
from gpusetup.base.activity import activity, waiting
from gpusetup.base.errors import Failure
from gpusetup.base.rendering import render
from gpusetup.base.run_lock import run_lock
from gpusetup.fetch.sources import Sources
from gpusetup.model.architectures import X86_64
from gpusetup.portable import runtime

_PACKAGE = Path(__file__).resolve().parent.parent
_PREFIX = "python"
_SITE = f"{_PREFIX}/{runtime.SITE}"
_FOR_INSTALLS = (
    f"{_PREFIX}/bin/uv",
    *(f"{_SITE}/{name}" for name in ("rattler", "py_rattler", "indexed_bzip2", "isal")),
    *(f"{_SITE}/{name}" for name in ("pypi_simple", "pydantic", "bs4", "soupsieve")),
)
_CORE_MEMBERS = 2
_END = gzip.compress(bytes(2 * tarfile.BLOCKSIZE), mtime=0)
_DATE = 946_684_800  # the same input gives the same archive


def portable_archive(sources: Sources, architecture: str = X86_64) -> Path:
    code = _code()
    runtime_key = files.digest_of(
        [package.sha256 for package in runtime.python_packages(architecture)],
        runtime.pins(),
        [files.sha256_of(module) for module in (__file__, runtime.__file__)],
    )[:16]
    key = files.digest_of(runtime_key, {n: files.sha256_of(p) for n, p in code.items()})[:16]
    archive = _store() / f"gpusetup-{key}.tar.gz"
    if archive.exists():
        return archive
    with (
        run_lock(folders.state() / "lock", log.say),
        waiting("Packing gpusetup itself"),
        workplace() as work,
    ):
        python, tools = (_store() / f"{member}-{runtime_key}.gz" for member in ("python", "tools"))
        if python.exists() and tools.exists():
            with tarfile.open(python) as packed:
                packed.extraction_filter = getattr(tarfile, "data_filter", None)
                packed.extractall(work / "tree")
        else:
            with activity("Build a gpusetup with a Python of its own, which happens once"):
                _build_runtime(work, python, tools, sources, architecture)
        compiler = runtime.python_to_compile_with(architecture, work, sources)
        with (work / "whole").open("wb") as whole:
            _append(python, whole)
            _pack(work / "tree", _add_code(work / "tree", code, architecture, compiler), whole)
            _append(tools, whole)
            whole.write(_END)
        (work / "whole").replace(archive)
    return archive


def write_core(archive: Path, target: Path) -> None:
    """The archive without what only an install needs."""
    with archive.open("rb") as source, target.open("wb") as core:
        for _ in range(_CORE_MEMBERS):
            member = zlib.decompressobj(wbits=31)
            while not member.eof and (block := source.read(1 << 18)):
                member.decompress(block)
                core.write(block[: len(block) - len(member.unused_data)])
            source.seek(-len(member.unused_data), os.SEEK_CUR)
        core.write(_END)


def setup_script(archive_sha256: str, architecture: str | None = None) -> str:
    """Without `architecture`, a wrong machine is noticed only by the unpacked command."""
    return render(
        "portable-setup.sh",
        sha256=archive_sha256,
        architecture=architecture,
        glibc_minor=runtime.OLDEST_GLIBC_MINOR[architecture or X86_64],
    )


@contextmanager
def workplace() -> Iterator[Path]:
    """A temporary folder from which files can be moved into the cache."""
    _store().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=_store(), prefix="work-") as folder:
        yield Path(folder)


def _store() -> Path:
    return folders.cache() / "portable"


def _code() -> dict[str, Path]:
    """This very copy's files, by their place in the package."""
    places = {Path(): _PACKAGE, Path("profiles"): folders.catalogue()}
    return {
        str(place / os.path.relpath(entry.path, folder)): Path(entry.path)
        for place, folder in places.items()
        for entry in files.walk_files(folder)
        if not (entry.name.startswith(".") or entry.name.endswith(".pyc"))
    }


def _build_runtime(
    work: Path, python: Path, tools: Path, sources: Sources, architecture: str
) -> None:
    tree = work / "tree"
    try:
        runtime.build(tree / _PREFIX, work, sources, architecture)
    except Failure as failure:
        hint = "That needs conda-forge and a package index once; it is then kept in the cache."
        raise Failure(f"Could not build the portable gpusetup. {failure.message}", hint) from None
    names = _names_under(tree, tree)
    heavy = {name for name in names if name.startswith(_FOR_INSTALLS)}

    def pack(target: Path, members: set[str]) -> None:
        with (work / target.name).open("wb") as file:
            _pack(tree, members, file)
        (work / target.name).replace(target)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(pack, (python, tools), (names - heavy, heavy)))


def _add_code(
    tree: Path, code: dict[str, Path], architecture: str, compiler: Path | None
) -> set[str]:
    package, info = tree / _SITE / "gpusetup", tree / _SITE / f"gpusetup-{__version__}.dist-info"
    for name, source in code.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, package / name)
    runtime.compile_modules(tree / _PREFIX, list(package.rglob("*.py")), compiler)
    for folder in (info, tree / "bin"):
        folder.mkdir()
    (info / "METADATA").write_text(metadata.distribution("gpusetup").read_text("METADATA") or "")
    command = render(
        "portable-command.sh", python=f"{_PREFIX}/{runtime.PYTHON}", architecture=architecture
    )
    files.write_atomically(tree / "bin/gpusetup", command.encode(), 0o755)
    return {name for top in (package, info, tree / "bin") for name in _names_under(top, tree)}


def _names_under(folder: Path, tree: Path) -> set[str]:
    return {os.path.relpath(entry.path, tree) for entry in files.walk_files(folder)}


def _pack(tree: Path, names: Iterable[str], target: IO[bytes]) -> None:
    """Writes one gzip member, with no end-of-archive mark."""
    with gzip.GzipFile("", "wb", 6, target, mtime=0) as member:
        for name in sorted(names):
            header, facts = tarfile.TarInfo(name), (tree / name).stat()
            header.size, header.mtime = facts.st_size, _DATE
            header.mode = 0o755 if facts.st_mode & 0o100 else 0o644
            member.write(header.tobuf(tarfile.GNU_FORMAT))
            with (tree / name).open("rb") as file:
                shutil.copyfileobj(file, member, 1 << 20)
            member.write(bytes(-facts.st_size % tarfile.BLOCKSIZE))


def _append(source: Path, target: IO[bytes]) -> None:
    with source.open("rb") as file:
        shutil.copyfileobj(file, target, 1 << 20)
