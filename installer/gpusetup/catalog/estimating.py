"""What the unlocked parts of a stack are likely to download, from the locks that are most alike."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gpusetup.base.versions import numbers
from gpusetup.catalog import names
from gpusetup.catalog.build_marks import is_cpu_index
from gpusetup.catalog.loading import catalogue_lock
from gpusetup.catalog.lock_notes import CUDA_PACKAGES
from gpusetup.catalog.locks import read_lock
from gpusetup.host.pythons import canonical
from gpusetup.model import sizes
from gpusetup.model.defaults import nearest_release
from gpusetup.model.lock import WHEELS, Lock, LockedFile
from gpusetup.model.profile import Framework, Profile

_NAME = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;@])")


class Estimate(NamedTuple):
    files: tuple[LockedFile, ...] = ()  # that stand in for those which resolving will choose
    more: int = 0  # bytes, for the profile's own packages
    is_same_release: bool = False  # so that what the cache has of `files` will serve


def package_names(profile: Profile) -> list[str]:
    """Of those that it adds to the framework. `packaging` is too slow to import for a plan."""
    python = profile.python
    entries = (*python.packages, *python.from_source) if python else ()
    found = (canonical(m[1]) if (m := _NAME.match(text)) else text for text in entries)
    return list(dict.fromkeys(found))


def estimate_part(profile: Profile, part: str) -> Estimate:
    if part == "conda":
        return Estimate(more=len(profile.conda.packages) * sizes.usual_package())
    files = next((found for lock in _nearest_locks(profile) if (found := lock.files(part))), ())
    if part != WHEELS:
        return Estimate(files)
    index, framework = profile.python.index if profile.python else None, profile.framework
    if framework is None:
        files = ()
    elif not _takes_cuda_wheels(profile, framework, index):
        files = tuple(file for file in files if not file.name.startswith(CUDA_PACKAGES))
    added = set(package_names(profile)) - {file.name for file in files}
    is_same = framework is not None and any(
        file.name in framework.kind.packages and file.version == framework.version for file in files
    )
    return Estimate(files, sum(map(sizes.brought_by, added)), is_same and not index)


def _takes_cuda_wheels(profile: Profile, framework: Framework, index: str | None) -> bool:
    if not framework.kind.own_index:
        return bool(profile.cuda and profile.cuda.in_wheels)
    is_in_its_own = nearest_release(framework.name, framework.version).bundled
    return not (is_in_its_own or is_cpu_index(index))


def _nearest_locks(profile: Profile) -> Iterator[Lock]:
    """The first release that is no older comes first, then the later, then the earlier ones."""
    framework = profile.framework
    family = names.members(framework.kind.alias) if framework else []
    if framework and framework.kind.profile_per_cuda:
        later = [
            name for name in family if profile.cuda and name.endswith(profile.cuda.release[:2])
        ]
    else:
        wanted = numbers(framework.version)[:2] if framework else ()
        later = [name for name in family if names.release_in(name) >= wanted]
    order: Iterable[str] = (*later, *reversed(family), *names.catalogue_names())
    return (read_lock(path) for path in map(catalogue_lock, order) if path.exists())
