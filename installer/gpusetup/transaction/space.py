"""Checks for disk space and quotas before the first change."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.errors import ELSEWHERE_HINT, Refused
from gpusetup.base.files import is_writable, nearest_existing
from gpusetup.base.units import size_text
from gpusetup.fetch import cache
from gpusetup.host.quotas import Quota, tightest_quota
from gpusetup.model.artifact import Artifact
from gpusetup.transaction.step import Step

SizeOf = Callable[[Artifact], int]


def copied_into(folder: Path, artifacts: list[Artifact], size_of: SizeOf) -> int:
    """On the cache's file system, packages are linked and take no more room."""
    linked = device_of(folder) == device_of(folders.cache())
    copied = [each for each in artifacts if each.kind == "nvidia" or not linked]
    return sum(cache.unpacked_size(each, size_of(each)) for each in copied)


def room_by_folder(steps: Iterable[Step], size_of: SizeOf, fetched: bool = False) -> Counter[Path]:
    """The most that each holds while the steps apply."""
    wanted: Counter[Path] = Counter()
    sizes: dict[Artifact, int] = {}
    for step in steps:
        wanted.update(step.room(size_of))
        sizes |= {} if fetched else {artifact: size_of(artifact) for artifact in step.artifacts()}
    if sizes:
        wanted[folders.cache()] += cache.room_for_all(sizes).most
    return wanted


def by_file_system(wanted: Mapping[Path, int]) -> dict[Path, int]:
    """Each is named by the first of its folders."""
    names: dict[int, Path] = {}
    needed: Counter[Path] = Counter()
    for folder, size in wanted.items():
        needed[names.setdefault(device_of(folder), folder)] += size
    return dict(needed)


def room_needed(steps: Iterable[Step], size_of: SizeOf, fetched: bool = False) -> dict[Path, int]:
    return by_file_system(room_by_folder(steps, size_of, fetched))


def lack_of_room(wanted: Mapping[Path, int]) -> str | None:
    # What root writes for us counts against no quota of ours.
    ours = by_file_system({folder: size for folder, size in wanted.items() if is_writable(folder)})
    for folder, size in ours.items():
        if size and (quota := _quota_on(folder)) and size > quota.left:
            return (
                f"The {quota.kind} quota is too small for {folders.tilde(folder)}: about "
                f"{size_text(size)} is needed, and {size_text(quota.left)} of its "
                f"{size_text(quota.limit)} is left."
            )
    for folder, size in (*by_file_system(wanted).items(), *ours.items()):
        if size > (free := _free_on_disk(folder)):
            return (
                f"Not enough disk space for {folders.tilde(folder)}: "
                f"about {size_text(size)} is needed, and {size_text(free)} is free."
            )
    return None


def require_room(steps: Iterable[Step], size_of: SizeOf, fetched: bool = False) -> None:
    if lack := lack_of_room(room_by_folder(steps, size_of, fetched)):
        raise Refused(lack, ELSEWHERE_HINT)


def free_space(folder: Path) -> int:
    """Within any quota."""
    free, quota = _free_on_disk(folder), _quota_on(folder)
    return min(free, quota.left) if quota else free


def device_of(folder: Path) -> int:
    return nearest_existing(folder).stat().st_dev


def _free_on_disk(folder: Path) -> int:
    return shutil.disk_usage(nearest_existing(folder)).free


def _quota_on(folder: Path) -> Quota | None:
    return tightest_quota(nearest_existing(folder)) if is_writable(folder) else None
