"""Chooses a stack's Python packages with uv, as they were when its framework was new."""

import re
import threading
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from gpusetup.base import log
from gpusetup.base.errors import Failure, Unreachable
from gpusetup.base.units import listed
from gpusetup.catalog.locks import read_lock
from gpusetup.catalog.origins import Origins
from gpusetup.catalog.public_files import TOOLS, offering, public_files
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.requirement import exact_version, names_in, parse
from gpusetup.catalog.wheel_request import WheelQuery, ask_uv
from gpusetup.fetch import index
from gpusetup.fetch.listings import Listings
from gpusetup.fetch.session import Session
from gpusetup.fetch.sources import usable_address
from gpusetup.fetch.variables import variables_in, with_names
from gpusetup.model import defaults
from gpusetup.model.frameworks import KINDS
from gpusetup.model.lock import WHEELS, LockedFile
from gpusetup.model.profile import NO_SOURCES, Profile, Python

# Old ones cannot read today's indexes, or build on the Python that gpusetup runs on.
UNDATED = frozenset({"pip", "setuptools", "wheel"})


class Unresolvable(Failure):
    pass


def resolve_wheels(profile: Profile) -> Resolution:
    asked = _request(profile)
    python = asked.python
    if python.index or python.sources != NO_SOURCES:
        resolution = _from_own_sources(profile, asked)
    else:
        resolution = _best(profile, asked)[1]
    versions = {file.name: file.version for file in resolution.files}
    for bound in asked.bounds:
        if bound.name in versions and not bound.specifier.contains(versions[bound.name], True):
            log.say(f"{bound} does not work in {profile.name}; taking {versions[bound.name]}.")
    # uv has filled these in, and fills them in again at the install.
    variables = variables_in(" ".join((*python.packages, *python.prefer)))
    return resolution._replace(
        unlocked=tuple(with_names(t, variables) for t in resolution.unlocked)
    )


def _from_own_sources(profile: Profile, asked: WheelQuery) -> Resolution:
    named = asked.python.sources.with_each_address(lambda url: usable_address(url, profile.source))
    python, listings = replace(asked.python, sources=named), Listings(asked.python.index, named)
    listings.read(names_in((*asked.requirements, *named.public)))
    public = public_files(profile, listings, resolve_wheels) if named.replaces_default else []
    origins, undated = Origins(listings, named.replaces_default, public), set[str]()
    with TemporaryDirectory(prefix="gpusetup-") as folder:
        python = replace(python, sources=offering(python, public, Path(folder)))
        asked = replace(asked, python=python)
        while True:
            request, resolution = _best(profile, replace(asked, undated=asked.undated | undated))
            # A private package is often younger than the framework, or has no date at all.
            hidden = origins.passed_over(resolution.files).keys() - request.undated - undated
            if not (request.before and hidden):
                break
            undated |= hidden
    for warning in origins.warnings(resolution.files):
        log.say(warning)
    return resolution._replace(files=tuple(map(origins.marked, resolution.files)))


def _best(profile: Profile, asked: WheelQuery) -> tuple[WheelQuery, Resolution]:
    request, resolution = _pinned_to_parents(asked) or _relaxed(profile, asked)
    while needy := _built_for_other_pythons(request, resolution):
        try:
            request, resolution = _relaxed(profile, _with_wheels_for(request, needy))
        except Unresolvable:
            break  # they are compiled at the install, if this machine can
    return request, _with_fewer_builds(request, resolution)


def _request(profile: Profile) -> WheelQuery:
    python, framework = profile.python, profile.framework
    assert python, "needed_parts names only parts that the profile has"
    own = framework.requirements if framework else ()
    named = [found for text in (*own, *python.packages) if (found := parse(text))]
    bounds = tuple(found for text in python.prefer if (found := parse(text)))
    # Given up, an address would make way for the index's package of that name.
    addressed = [str(bound) for bound in bounds if bound.url]
    bounded = {each.name for each in (*named, *bounds) if each.specifier or each.url}
    exact = {each.name: version for each in (*named, *bounds) if (version := exact_version(each))}
    before = framework.resolve_before if framework else None
    # 70 and later clash with the old `packaging` of old stacks; 81 ends pkg_resources.
    hints = ["setuptools<70" if before and before < "2024-07" else "setuptools<81"]
    if framework:
        hints += defaults.nearest_release(framework.name, framework.version).companions
    hints = [hint for hint in hints if (found := parse(hint)) and found.name not in bounded]
    inherited = {name: v for name, v in _parents_versions(profile).items() if name not in bounded}
    return WheelQuery(
        python,
        (*own, *python.packages, *TOOLS),
        (*(framework.pins if framework else ()), *hints, *addressed),
        tuple(bound for bound in bounds if not bound.url),
        tuple(_clashing_with([requirement.name for requirement in named])),
        inherited,
        before,
        UNDATED | set(exact),
    )


def _clashing_with(named: list[str]) -> Iterator[str]:
    for kind in KINDS.values():
        if first := next((name for name in named if name in kind.clashing_packages), None):
            yield from (name for name in kind.clashing_packages if name != first)


def _parents_versions(profile: Profile) -> dict[str, str]:
    locks = (read_lock(path) for path in reversed(profile.lock_files) if path.exists())
    return {file.name: file.version for lock in locks for file in lock.files(WHEELS)}


def _pinned_to_parents(request: WheelQuery) -> tuple[WheelQuery, Resolution] | None:
    """The parent's lock was proved, so added packages give way to it where they can."""
    if not request.preferred or request.bounds:
        return None
    pinned = replace(
        request,
        constraints=(*request.constraints, *map("==".join, request.preferred.items())),
        undated=request.undated | set(request.preferred),
    )
    for attempt in (pinned, replace(pinned, before=None)):
        if isinstance(result := _attempt(attempt), Resolution):
            return attempt, result
    return None


def _relaxed(profile: Profile, request: WheelQuery) -> tuple[WheelQuery, Resolution]:
    """Gives up what stands in the way, the least first, until uv finds an answer."""
    while not isinstance(result := _attempt(request), Resolution):
        too_young = set(re.findall(r"`([\w.-]+)` was filtered by", result)) - request.undated
        unbuilt = set(re.findall(r"to (?:download and )?build `([\w.-]+)==", result))
        if request.before and too_young:
            request = replace(request, undated=request.undated | too_young)
        elif unbuilt - request.wheels_only:
            request = _with_wheels_for(request, unbuilt)
            request = replace(request, undated=request.undated | unbuilt)
        elif request.before and isinstance(
            result := _attempt(replace(request, before=None)), Resolution
        ):  # the index may keep no dates
            return replace(request, before=None), result
        elif blamed := _blamed_bound(request, str(result)):
            request = _without_bounds(request, {blamed.name})
        else:
            raise Unresolvable(
                f"The packages of {profile.name} cannot be installed together on Python "
                f"{request.python.version}.\n{result}",
                _hint(profile),
            )
    return request, result


def _hint(profile: Profile) -> str:
    where = f" in {profile.source}" if profile.source else ""
    hint = f"Correct or loosen the requirement that is named above{where}."
    if profile.python and profile.python.sources.replaces_default:
        searched = listed(profile.python.sources.addresses) or "your find-links"
        hint += f" Only {searched} was searched for it, since that replaces your usual index."
    return hint


def _attempt(request: WheelQuery) -> Resolution | str:
    """The answer, or uv's reason why there is none."""
    try:
        return ask_uv(request)
    except Unreachable:
        raise
    except Failure as failure:
        return failure.message.removeprefix("uv failed:\n")


def _blamed_bound(request: WheelQuery, reason: str) -> Requirement | None:
    """One at a time, so that of two that conflict with each other, one stays."""
    if "there is no version of" in reason or "was not found in the" in reason:
        return None  # a typing mistake, which is the user's to fix
    required = reason.partition("hint:")[0].partition("you require")[2]
    places = {
        match.start(): bound
        for bound in request.bounds
        if (match := re.search(rf"(?<![\w.-]){re.escape(bound.name)}[\[{{=<>!~]", required))
    }
    return places[min(places)] if places else None


def _without_bounds(request: WheelQuery, names: Set[str]) -> WheelQuery:
    return replace(
        request,
        bounds=tuple(bound for bound in request.bounds if bound.name not in names),
        undated=request.undated - names | UNDATED,
    )


def _with_wheels_for(request: WheelQuery, names: Set[str]) -> WheelQuery:
    return replace(_without_bounds(request, names), wheels_only=request.wheels_only | names)


def _built_for_other_pythons(request: WheelQuery, resolution: Resolution) -> set[str]:
    """Packages that would have to be compiled here. Pure source archives build quickly."""
    sources = _source_archives(resolution.files) - request.wheels_only
    files = (file for file in resolution.files if file.name in sources)
    return {file.name for file in files if _has_compiled_wheels(file, request.python)}


def _has_compiled_wheels(file: LockedFile, python: Python) -> bool:
    compiled = re.compile(rf"-{re.escape(file.version)}-(\d\w*-)?cp\d+-\w+-manylinux")
    for page in index.project_pages(file.name, python.index, python.sources):
        with suppress(Unreachable):
            if any(
                compiled.search(name)
                for name, _ in index.files_on(Session(), page, threading.Event())
            ):
                return True
    return False


def _with_fewer_builds(request: WheelQuery, resolution: Resolution) -> Resolution:
    """A wheel needs no compiler, so it is worth a later version than the date allows."""
    sources = _source_archives(resolution.files)
    if not request.before or sources <= request.undated:
        return resolution
    versions = {file.name: file.version for file in resolution.files if file.name not in sources}
    later = replace(request, preferred=versions, undated=request.undated | sources)
    other = _attempt(later)
    if isinstance(other, Resolution) and _source_archives(other.files) < sources:
        return _with_fewer_builds(later, other)
    return resolution


def _source_archives(files: tuple[LockedFile, ...]) -> set[str]:
    return {file.name for file in files if not file.file.endswith(".whl")}
