"""Asks uv again and again, giving up what stands in the way, the least first."""

import re
from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpusetup.base.errors import Failure, Unreachable
from gpusetup.base.units import listed
from gpusetup.base.versions import numbers, release_of
from gpusetup.catalog.availability import Availability
from gpusetup.catalog.obstacles import obstacle_to
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.requirement import exact_version, parse
from gpusetup.catalog.source_builds import kind_of_build
from gpusetup.catalog.wheel_dates import (
    floor_in,
    from_first_day,
    with_first_days,
    with_later_days,
    with_preferred_allowed,
)
from gpusetup.catalog.wheel_request import WheelQuery, ask_uv
from gpusetup.catalog.wheel_wishes import UNDATED, required_build
from gpusetup.model.lock import LockedFile
from gpusetup.model.profile import Profile

Answer = tuple[WheelQuery, Resolution]  # with the question that uv could answer in the end

_TOO_YOUNG = re.compile(
    r"`([\w.-]+)` was filtered by|([\w.-]+)[=<>]\S+\s+(?:was published after|has no publish time)"
)
_UNBUILT = re.compile(r"to (?:download and )?build `([\w.-]+)==([\w.!+]+)")
_ANY_BUILD = re.compile(r"Failed to (?:download and )?build|Failed to resolve requirements from")
_LACKED_TOOL = re.compile(r"No module named '(numpy|Cython|pybind11|cffi)'")


class Unresolvable(Failure):
    pass


class WheelResolver:
    def __init__(self, profile: Profile, availability: Availability) -> None:
        self._profile, self.availability = profile, availability

    def best(self, asked: WheelQuery, pin_parents: bool = True) -> Answer:
        if asked.python.resolve_before and asked.before:
            asked = with_first_days(asked, self.availability)
        pinned = _pinned_to_parents(asked) if pin_parents and asked.keeps_preferred else None
        request, resolution = pinned or self._relaxed(
            with_preferred_allowed(asked, self.availability)
        )
        while needy := self._built_for_other_pythons(request, resolution):
            try:
                request, resolution = self._relaxed(self._with_wheels_for(request, needy))
            except Unresolvable:
                break  # they are compiled at the install, if this machine can
        return self._as_their_builds_say(*self._with_fewer_builds(request, resolution))

    def to_compile(self, resolution: Resolution) -> set[str]:
        return {
            file.name
            for file in _source_archives(resolution)
            if self.availability.needs_compiling(file.name, SpecifierSet(f"=={file.version}"))
        }

    def _relaxed(self, request: WheelQuery) -> Answer:
        while not isinstance(result := _attempt(request), Resolution):
            too_young = {a or b for a, b in _TOO_YOUNG.findall(result)} - request.undated
            failed = dict(_UNBUILT.findall(result))
            unbuilt = set(failed)
            if other := self._without_building(request, failed, result):
                request = other
            elif not request.may_build and _ANY_BUILD.search(result):
                request = replace(request, may_build=True)  # a folder, or nothing to read
            elif request.before and too_young:
                if all(map(self.availability.lacks_dates, (*too_young, "pip"))):
                    request = replace(request, before=None)
                else:
                    request = with_later_days(request, too_young, self.availability, result)
            elif unbuilt - request.wheels_only:
                request = self._with_wheels_for(request, unbuilt)
                if not request.python.resolve_before:
                    request = replace(request, undated=request.undated | unbuilt)
            elif request.before and isinstance(
                result := _attempt(replace(request, before=None)), Resolution
            ):
                return next(_as_of_later_years(request), (replace(request, before=None), result))
            elif blamed := _blamed_bound(request, str(result)):
                request = _loosened(request, blamed, str(result), self.availability)
            else:
                raise Unresolvable(
                    f"The packages of {self._profile.name} cannot be installed together on "
                    f"Python {request.python.version}.\n{result}",
                    _hint(self._profile, str(result)),
                )
        return request, result

    def _without_building(
        self, request: WheelQuery, failed: Mapping[str, str], reason: str
    ) -> WheelQuery | None:
        """Another way to learn what a package needs, where its build has failed."""
        for name, version in failed.items():
            # One that is compiled, and has wheels in other versions, is better taken as a wheel.
            has_wheels = self.availability.is_compiled(name) and self.availability.has_wheels(name)
            if has_wheels and request.may_build:
                continue
            if (name, version) not in request.known_needs:
                needs = self.availability.source(name, version).requirements
                if needs is not None:
                    usable = [text for text in needs if parse(text)]
                    return replace(
                        request, known_needs={**request.known_needs, (name, version): usable}
                    )
        lacking = {name.lower() for name in _LACKED_TOOL.findall(reason)} - request.build_tools
        return replace(request, build_tools=request.build_tools | lacking) if lacking else None

    def _with_wheels_for(self, request: WheelQuery, names: Set[str]) -> WheelQuery:
        why = f"It has no wheel for Python {release_of(request.python.version)}."
        request = _without_bounds(request, names, why)
        request = replace(request, wheels_only=request.wheels_only | names)
        for name in sorted(names) if request.python.resolve_before else ():
            request = from_first_day(request, name, self.availability) or request
        return request

    def _built_for_other_pythons(self, request: WheelQuery, resolution: Resolution) -> set[str]:
        """Packages that would have to be compiled here. Pure source archives build quickly."""
        sources = (f for f in _source_archives(resolution) if f.name not in request.wheels_only)
        return {
            file.name
            for file in sources
            if request.preferred.get(file.name) != file.version
            if self.availability.is_compiled(file.name, file.version)
            or (not request.before and self._has_wheel_instead(file))
        }

    def _has_wheel_instead(self, file: LockedFile) -> bool:
        return (
            self.availability.has_recent_wheel(file.name, file.version)
            and self.availability.source(file.name, file.version).compiles
        )

    def _as_their_builds_say(self, request: WheelQuery, resolution: Resolution) -> Answer:
        """An archive's list was made for its author's Python, so ask those that build anywhere."""
        plain = {
            (file.name, file.version)
            for file in _source_archives(resolution)
            if not request.may_build and (file.name, file.version) in request.known_needs
            if not self.availability.source(file.name, file.version).compiles
            if not kind_of_build(file, self._profile, self.availability)
        }
        known = {key: needs for key, needs in request.known_needs.items() if key not in plain}
        other = _attempt(replace(request, known_needs=known, may_build=True)) if plain else None
        return request, other if isinstance(other, Resolution) else resolution

    def _with_fewer_builds(self, request: WheelQuery, resolution: Resolution) -> Answer:
        """A wheel needs no compiler, so it is worth a later version than the date allows."""
        if not request.before:
            return request, resolution
        if request.python.resolve_before:
            return self._with_first_wheels(request, resolution)
        sources = {file.name for file in _source_archives(resolution)}
        if sources <= request.undated:
            return request, resolution
        versions = {f.name: f.version for f in resolution.files if f.name not in sources}
        later = replace(request, preferred=versions, undated=request.undated | sources)
        other = _attempt(later)
        if isinstance(other, Resolution) and {f.name for f in _source_archives(other)} < sources:
            return self._with_fewer_builds(later, other)
        return request, resolution

    def _with_first_wheels(self, request: WheelQuery, resolution: Resolution) -> Answer:
        """Old code needs the versions of its day, so only what takes a compiler moves."""
        for name in sorted(self.to_compile(resolution) - request.undated):
            if self.availability.first_day(name, SpecifierSet(), wheels_only=True):
                later = replace(request, wheels_only=request.wheels_only | {name})
                later = from_first_day(later, name, self.availability) or later
                if isinstance(other := _attempt(later), Resolution):
                    request, resolution = later, other
        return request, resolution


def _pinned_to_parents(request: WheelQuery) -> Answer | None:
    """The parent's lock was proved, so added packages give way to it where they can."""
    if not request.preferred or request.bounds or request.python.resolve_before:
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


def _as_of_later_years(request: WheelQuery) -> Iterator[Answer]:
    if not (request.python.resolve_before and request.before):
        return
    for years in (1, 2, 4):
        day = f"{int(request.before[:4]) + years}{request.before[4:8]}01"
        later = replace(
            request, before=day, dates={n: d for n, d in request.dates.items() if d > day}
        )
        if isinstance(result := _attempt(later), Resolution):
            yield later, result


def _hint(profile: Profile, reason: str) -> str:
    where = f" in {profile.source}" if profile.source else ""
    tag, framework = required_build(profile), profile.framework
    if tag and framework and f"no version of {framework.name}=={framework.version}+" in reason:
        return f"Check that python.index{where} has the {tag} build for this Python."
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
    blamed = [places[place] for place in sorted(places)]
    # uv tells of a bound on an indirect dependency as if the package that needs it had set it.
    blamed = blamed or [
        b for b in request.bounds if re.search(rf"(?<![\w.-]){re.escape(str(b))}", reason)
    ]
    # A pin on what another package needs is mostly just what came along with it.
    needed = re.findall(r"depends\s+on\s+([\w.-]+)", reason)
    return next((bound for bound in blamed if bound.name in needed), next(iter(blamed), None))


def _loosened(
    request: WheelQuery, bound: Requirement, reason: str, availability: Availability
) -> WheelQuery:
    """A pin that is too old first moves to the earliest release that will do, and no further."""
    floor, pin = floor_in(reason, bound.name).removeprefix(">="), exact_version(bound)
    without = _without_bounds(request, {bound.name}, obstacle_to(request, bound, reason))
    if not (pin and numbers(floor) > numbers(pin)):
        return without
    nearest = Requirement(f"{bound.name}=={release_of(floor)}.*")
    is_there = availability.usable(bound.name, nearest.specifier)
    return replace(without, bounds=(*without.bounds, nearest)) if is_there else without


def _without_bounds(request: WheelQuery, names: Set[str], why: str) -> WheelQuery:
    add_ons = {bound.name for bound in request.unless_pinned}  # their release dates them
    return replace(
        request,
        bounds=tuple(bound for bound in request.bounds if bound.name not in names),
        given_up=dict.fromkeys(names, why) | dict(request.given_up),
        undated=request.undated - (names - add_ons) | UNDATED,
    )


def _source_archives(resolution: Resolution) -> list[LockedFile]:
    return [file for file in resolution.files if not file.file.endswith(".whl")]
