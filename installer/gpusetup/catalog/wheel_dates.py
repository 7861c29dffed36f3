"""Resolving as of a project's own day. What needs a later one gets the first that will do."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, timedelta

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpusetup.base.units import listed
from gpusetup.catalog.availability import Availability
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.requirement import names_in
from gpusetup.catalog.wheel_request import WheelQuery

_SHORTEST_STEP = timedelta(days=180)


def as_of_project(asked: WheelQuery, alone: WheelQuery, framework: Resolution) -> WheelQuery:
    """`framework` answers `alone`, the question for the framework with nothing added.

    What the framework needs is never older than it, and keeps its version if it is not named.
    """
    day = asked.python.resolve_before
    assert day, "only asked where there is one"
    versions = {file.name: file.version for file in framework.files}
    is_later = day > (asked.before or day)
    moving = set(names_in(asked.python.packages)) if is_later else set()
    return replace(
        asked,
        before=day,
        dates=dict.fromkeys(versions, max(day, asked.before or day)),
        undated=asked.undated | (alone.undated if alone.before else versions.keys()) - moving,
        preferred={name: version for name, version in versions.items() if name not in moving},
    )


def with_first_days(request: WheelQuery, availability: Availability) -> WheelQuery:
    """Spares uv a failure for each named package that is younger, or had no wheel yet."""
    names = [name for name in names_in(request.requirements) if name not in request.undated]
    availability.read(names)
    for name in names:
        versions = versions_of(request, name)
        has_wheel = any(each.is_wheel for each in availability.usable(name, versions))
        if has_wheel and availability.is_compiled(name):
            request = replace(request, wheels_only=request.wheels_only | {name})
        if availability.lacks_dates(name):
            request = replace(request, undated=request.undated | {name})
        else:
            request = from_first_day(request, name, availability) or request
    return request


def with_preferred_allowed(request: WheelQuery, availability: Availability) -> WheelQuery:
    """uv looks for a preferred version on the first index only, which may date its copy later.

    And `lock --upgrade` has chosen past the day.
    """
    if not (request.before and (request.python.index or request.prefers_later)):
        return request
    names = request.preferred.keys() - request.undated
    availability.read(names)
    late = {
        name
        for name in names
        for offer in availability.usable(name, SpecifierSet(f"=={request.preferred[name]}"))
        if offer.on_index
        and str(offer.entry.uploaded or date.max) >= request.dates.get(name, request.before)
    }
    return replace(request, undated=request.undated | late)


def with_later_days(
    request: WheelQuery, names: Iterable[str], availability: Availability, reason: str = ""
) -> WheelQuery:
    """`reason` is uv's, which may say what versions are wanted. As a last resort, the newest."""
    for name in names:
        later = None
        if request.python.resolve_before:
            later = from_first_day(request, name, availability, floor_in(reason, name))
            later = later or _a_while_later(request, name, availability)
        request = later or replace(request, undated=request.undated | {name})
    return request


def versions_of(request: WheelQuery, name: str) -> SpecifierSet:
    return SpecifierSet(",".join(str(each.specifier) for each in request.asked_of(name)))


def missed_dates(
    asked: WheelQuery, answered: WheelQuery, resolution: Resolution, availability: Availability
) -> Iterator[str]:
    """Lines that say where the day could not be kept."""
    day = asked.python.resolve_before
    if not answered.before and (day or asked.before):
        if availability.lacks_dates("pip"):
            yield (
                "The package index has no upload dates, so packages are the newest that work "
                f"together, not those of {day or asked.before}."
            )
        elif day:
            yield f"The packages of {day} do not work together, so the newest are taken."
    elif day:
        freed = [f.name for f in resolution.files if f.name in answered.undated - asked.undated]
        availability.read(freed)
        if names := list(filter(availability.lacks_dates, freed)):
            yield f"The index has no upload dates for {listed(names)}, so {day} is not kept there."
        if answered.before != day:
            yield f"The packages of {day} do not work together; taking those of {answered.before}."


def from_first_day(
    request: WheelQuery, name: str, availability: Availability, floor: str = ""
) -> WheelQuery | None:
    """None where the package had a file to take by its present day."""
    versions = versions_of(request, name) & floor
    first = availability.first_day(name, versions, name in request.wheels_only)
    if first and first > request.dates.get(name, request.before or first):
        return replace(request, dates={**request.dates, name: first})
    return None


def _a_while_later(request: WheelQuery, name: str, availability: Availability) -> WheelQuery | None:
    """Each step is as long as all before it, so that few reach the present."""
    if request.before is None:
        return None
    start, now = map(date.fromisoformat, (request.before, request.dates.get(name, request.before)))
    day = now + max(now - start, _SHORTEST_STEP)
    uploads = (offer.entry.uploaded for offer in availability.offers(name))
    if day > max(filter(None, uploads), default=date.min):
        return None
    return replace(request, dates={**request.dates, name: day.isoformat()})


def floor_in(reason: str, name: str) -> str:
    wanted = rf"(?:on|require|and|,)\s+{re.escape(name)}(?:\[.*?\]|\{{.*?\}})?[>=]=(\d[\w.]*\w|\d)"
    try:
        return "".join(str(SpecifierSet(f">={each}")) for each in re.findall(wanted, reason)[:1])
    except InvalidSpecifier:
        return ""
