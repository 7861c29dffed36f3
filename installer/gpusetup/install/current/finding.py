"""Where each package that pip added or replaced can be had again."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from gpusetup.base.activity import activity
from gpusetup.base.errors import BadInput, Unreachable
from gpusetup.base.units import counted, listed
from gpusetup.fetch.direct_url import path_in
from gpusetup.fetch.sources import Sources
from gpusetup.host.gpu_code import read_fat_binaries
from gpusetup.install.builds.contents import has_cuda_code
from gpusetup.install.current.direct import DirectSource, SourceGone, source_of_package
from gpusetup.install.current.index_files import IndexSearch
from gpusetup.install.current.packages import EnvPackage
from gpusetup.model.lock import LockedFile

_AT_ONCE = 6


@dataclass
class FoundAgain:
    """By package."""

    files: dict[str, LockedFile] = field(default_factory=dict)
    direct: dict[str, DirectSource] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)  # with why
    takes_nvcc: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_again(packages: list[EnvPackage], sources: Sources) -> FoundAgain:
    found = FoundAgain()
    if not packages:
        return found
    search, pool = IndexSearch(sources), ThreadPoolExecutor(_AT_ONCE)

    def find(package: EnvPackage) -> LockedFile | DirectSource | str:
        try:
            if package.origin is None:
                return search.find(package) or _why_not_found(sources)
            return source_of_package(package)
        except SourceGone as gone:
            return f"it came from {gone}"
        except Unreachable as error:
            hint = "Check your network and pip's settings. --offline leaves such packages out."
            raise Unreachable(f"Could not look for {package}. {error.message}", hint) from None

    try:
        with activity(f"Look for the files of {counted(len(packages), 'package')} from pip"):
            answers = list(pool.map(find, packages))
    finally:
        search.stop.set()
        pool.shutdown(cancel_futures=True)
    for package, answer in zip(packages, answers, strict=True):
        if isinstance(answer, str):
            found.lost[package.name] = answer
        elif isinstance(answer, LockedFile):
            found.files[package.name] = answer
            found.takes_nvcc += [package.name] if answer.build == "cuda" else []
        else:
            found.direct[package.name] = answer
            found.takes_nvcc += [package.name] if _has_kernels(package, answer) else []
    if own := sorted(search.from_settings):
        found.notes.append(
            f"warning: only the find-links or extra index in your pip settings has {listed(own)}. "
            "Another machine needs those settings too, or a bundle."
        )
    return found


def _why_not_found(sources: Sources) -> str:
    if sources.offline:
        return "--offline forbids looking for its file"
    return (
        "none of your package indexes has its file. If pip was given an index, name that in "
        "PIP_EXTRA_INDEX_URL and try again"
    )


def _has_kernels(package: EnvPackage, source: DirectSource) -> bool:
    if not source.is_built:
        return False
    if (folder := path_in(source.location.removeprefix("-e "))) and folder.is_dir():
        return has_cuda_code(folder)
    libraries = (package.info.parent / name for name in package.files if name.endswith(".so"))
    try:
        return any(True for path in libraries for _ in read_fat_binaries(path))
    except (OSError, BadInput):
        return False
