"""Which releases of a package such as CuPy work on the CUDA that a stack already has."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import takewhile
from typing import Any

from packaging.specifiers import SpecifierSet

from gpusetup.base.versions import major_of, numbers, older, release_of
from gpusetup.catalog.cuda_users import ReleaseRange, WheelSet, ranges_of
from gpusetup.model import tables
from gpusetup.model.profile import Profile


def followers() -> list[str]:
    """The packages that load CUDA themselves."""
    return [name for name, row in _packages().items() if "libraries" in row]


def for_cpu(package: str) -> str | None:
    return _packages().get(package, {}).get("for_cpu")


def plain_name(package: str) -> str | None:
    """cupy, for that name and for each of its builds."""
    with_builds = (name for name, row in _packages().items() if "builds" in row)
    return next(
        (name for name in with_builds if re.fullmatch(rf"{name}(-cuda\w+)?", package)), None
    )


def build_for(plain: str, profile: Profile) -> str | None:
    if profile.cuda and (early := _packages()[plain]["for_cuda"].get(profile.cuda.release)):
        return str(early)
    return next((n for n in _packages()[plain]["builds"] if serving_ranges(n, profile)), None)


def serving_ranges(package: str, profile: Profile) -> list[ReleaseRange]:
    """Oldest first."""
    cuda, cudnn, python = profile.cuda, profile.cudnn, profile.python
    if not (cuda and python):
        return []
    ranges = list(ranges_of(package))
    same = [each for each in ranges if major_of(each.cuda) == major_of(cuda.version)]
    same = [each for each in same if not cudnn or each.cudnn in ("", major_of(cudnn.version))]
    if old_enough := [each for each in same if not older(cuda.release, each.cuda)]:
        return old_enough
    # Within a major version, what was built with a later CUDA mostly runs on an earlier one.
    release = numbers(release_of(python.version))
    if same := [each for each in same if release <= numbers(each.python[1])]:
        return [each for each in same if each.cuda == same[0].cuda]
    # From CUDA 13 on, wheels have other folders, so earlier libraries can lie beside them.
    if for_cpu(package) == package and numbers(cuda.version) >= (13,):
        return list(takewhile(lambda each: not each.cudnn, reversed(ranges)))[::-1]
    return []


def versions_in(ranges: Sequence[ReleaseRange]) -> SpecifierSet:
    below = f",<{ranges[-1].below}" if ranges[-1].below else ""
    return SpecifierSet(f">={ranges[0].first}{below}")


def range_of(package: str, version: str) -> ReleaseRange | None:
    ranges = ranges_of(package) if "releases" in _packages().get(package, {}) else ()
    return next((each for each in ranges if versions_in([each]).contains(version, True)), None)


def lacking_wheels(releases: ReleaseRange, profile: Profile, have: Container[str]) -> Iterator[str]:
    """NVIDIA's wheels with what these releases load, and neither `have` nor a toolkit holds."""
    cuda, major, table = profile.cuda, major_of(releases.cuda), tables.read_table("cuda_users")
    if cuda is None or releases not in serving_ranges(releases.package, profile):
        return
    sets = [WheelSet(**row) for row in table["set"] if major_of(row["cuda"]) == major]
    wheels = next((each for each in sets if not older(each.cuda, cuda.release)), sets[-1])
    if cuda.in_wheels or major != major_of(cuda.version):
        loaded = _packages()[releases.package].get("libraries", ())
        holders = (table["wheel"][name] for name in loaded if tables.soname(name, wheels.cuda))
        for holder in dict.fromkeys(holders):
            if (name := f"nvidia-{holder}{wheels.suffix}") not in have:
                yield f"{name}=={wheels.versions[holder]}"
    name = f"nvidia-cudnn-cu{major}"
    if name not in have and (cuda.in_wheels or profile.cudnn is None):
        yield from (f"{name}=={each}" for each in wheels.cudnn if major_of(each) == releases.cudnn)


def _packages() -> dict[str, dict[str, Any]]:
    return dict(tables.read_table("cuda_users")["package"])
