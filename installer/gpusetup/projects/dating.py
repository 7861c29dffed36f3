"""The day whose releases a project's open ranges mean."""

from collections.abc import Iterator
from datetime import date, timedelta
from typing import NamedTuple

from packaging.requirements import Requirement

from gpusetup.base.versions import numbers, within
from gpusetup.model.profile import Reason
from gpusetup.projects import knowledge
from gpusetup.projects.families import family_of, is_framework
from gpusetup.projects.knowledge import PastRelease
from gpusetup.projects.readers.git_history import last_work
from gpusetup.projects.reading import Project

# A release is taken to be current for this long at most, and pinned for a while after the next.
LONGEST_CURRENT, STILL_PINNED = 180, 60
# An upload of old code makes a new commit. Pins that are this much older are believed instead.
LONGEST_GAP = 365


class ProjectDate(NamedTuple):
    day: str
    reason: Reason
    is_from_pins: bool = False
    is_from_framework: bool = False  # from the pin on the framework itself


def date_of(project: Project, kept: str | None = None) -> ProjectDate | None:
    """`kept` is the day that the project was given before."""
    sources = (project.needs, *project.hints)
    bounds = [(needs.origin(r.name), r) for needs in sources for r in needs.requirements]
    bounds += [(project.needs.origin(r.name), r) for r in project.needs.constraints]
    found = _from_history_or_pins(project, bounds)
    floor = max(_floors(bounds[: len(project.needs.requirements)]), default=None)
    if kept and not (found and found.day == kept):
        found = ProjectDate(kept, Reason("", "as when the project was first installed or locked"))
    if found and floor and floor.day > found.day:
        return floor._replace(is_from_pins=found.is_from_pins)
    return found


def days_after(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days)).isoformat()


def _from_history_or_pins(
    project: Project, bounds: list[tuple[str, Requirement]]
) -> ProjectDate | None:
    stated = [
        ProjectDate(needs.day, Reason(needs.file, f"the time of {needs.file}"), True)
        for needs in (project.needs, *project.hints)
        if needs.day
    ]
    pins = max([*_pins(bounds), *stated], default=None) or max(_caps(bounds), default=None)
    if pins and pins.day > date.today().isoformat():
        pins = None
    work = last_work(project.root)
    if (project.root / ".git/shallow").exists():
        project.needs.notes.append(
            "This clone is shallow. `git fetch --unshallow` dates it better."
        )
    elif work is None and project.code.importers and (project.root / ".git").exists():
        project.needs.notes.append(
            "git tells nothing of this code's history, so it is not dated by it."
        )
    if work is None or (
        pins and not work.is_certain and days_after(pins.day, LONGEST_GAP) < work.day
    ):
        return pins
    # Packages are taken as they were at the start of a day.
    return ProjectDate(days_after(work.day, 1), Reason(".git", "when the code was last worked on"))


def _pins(bounds: list[tuple[str, Requirement]]) -> Iterator[ProjectDate]:
    for file, each, releases, version in _clauses(bounds, ("==", "===", "~=")):
        if "." in version and (index := _index_of(version, releases)) is not None:
            day, reason = _last_day(releases, index), _time_of(file, each)
            yield ProjectDate(day, reason, True, is_framework(each.name))


def _caps(bounds: list[tuple[str, Requirement]]) -> Iterator[ProjectDate]:
    """A cap is written when the release that it keeps out is new."""
    for file, each, releases, _ in _clauses(bounds, ("<", "<=")):
        allowed = [n for n, r in enumerate(releases) if r.version in each.specifier]
        if allowed and allowed[-1] + 1 < len(releases):
            day = _last_day(releases, allowed[-1] + 1)
            yield ProjectDate(day, _time_of(file, each), True, is_framework(each.name))


def _floors(bounds: list[tuple[str, Requirement]]) -> Iterator[ProjectDate]:
    """No project is older than what it asks for."""
    for file, each, releases, version in _clauses(bounds, (">=", ">", "==", "~=")):
        if (index := _index_of(version, releases)) is not None:
            yield ProjectDate(days_after(releases[index].day, 1), _time_of(file, each))


def _index_of(version: str, releases: tuple[PastRelease, ...]) -> int | None:
    same = (n for n, each in enumerate(releases) if within(f"{version}.0.0", each.version))
    return next(same, None)


def _clauses(
    bounds: list[tuple[str, Requirement]], operators: tuple[str, ...]
) -> Iterator[tuple[str, Requirement, tuple[PastRelease, ...], str]]:
    for file, each in bounds:
        package = (is_framework(each.name) and family_of(each.name)) or each.name
        for clause in each.specifier:
            if clause.operator in operators and (releases := knowledge.past_releases(package)):
                yield file, each, releases, ".".join(map(str, numbers(clause.version)))


def _last_day(releases: tuple[PastRelease, ...], index: int) -> str:
    day = releases[index].day
    later = [each.day for each in releases[index + 1 :] if each.day > day]
    return days_after(min([days_after(day, LONGEST_CURRENT), *later]), STILL_PINNED)


def _time_of(file: str, requirement: Requirement) -> Reason:
    return Reason(file, f"the time of {requirement.name}{requirement.specifier} in {file}")
