"""Chooses a project's Python."""

from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpusetup.base.versions import numbers, release_of
from gpusetup.catalog.consistency import PYTHONS
from gpusetup.catalog.requirement import exact_version
from gpusetup.model import defaults
from gpusetup.model.profile import Profile
from gpusetup.model.tables import FrameworkRelease
from gpusetup.projects import knowledge
from gpusetup.projects.dating import days_after
from gpusetup.projects.families import family_of

# Pins of unknown age have wheels for this one more often than for any later.
PYTHON_FOR_PINS = "3.11"
# Most packages have wheels for a new Python this long after NumPy has.
CATCHING_UP_DAYS = 365


def choose_python(
    profile: Profile,
    allowed: SpecifierSet,
    pins: Sequence[Requirement],
    hinted: Sequence[SpecifierSet] = (),
    day: str | None = None,
) -> str:
    assert profile.python, "every project has one"
    usual, builds = profile.python.version, pythons_with_builds(profile)
    has_pins = any(exact_version(each) and not family_of(each.name) for each in pins)
    last = PYTHON_FOR_PINS if has_pins else PYTHONS[-1]
    if day:
        days = knowledge.python_days()
        usable = [python for python in days if days_after(days[python], CATCHING_UP_DAYS) <= day]
        last = (usable or PYTHONS[:1])[-1]
    bounded = {each.name: each for each in pins if each.specifier}.values()
    with_wheels = [found for each in bounded if (found := pythons_with_wheels(each))]
    aim = min(numbers(usual), numbers(last))[1]

    def cost(python: str) -> tuple[object, ...]:
        return (
            not allows(allowed, python),
            [not allows(each, python) for each in hinted],
            sum(python not in each for each in with_wheels),
            abs(numbers(python)[1] - aim),
        )

    return min(builds, key=cost)


def allows(versions: SpecifierSet, python: str) -> bool:
    """A patch release of Python is not kept to: its successors only fix it."""
    return next(iter(versions.filter(f"{python}.{patch}" for patch in range(30))), None) is not None


def pythons_for(row: FrameworkRelease, allowed: SpecifierSet) -> list[str]:
    return [each for each in _between(row.python_min, row.python_max) if allows(allowed, each)]


def pythons_of(framework: str, version: str) -> list[str]:
    """A patch release may have dropped one that its release began with."""
    row = defaults.nearest_release(framework, version)
    same = [each for each in knowledge.past_releases(framework) if each.version == version]
    built = _between(same[0].first_python, same[0].last_python) if same else list(PYTHONS)
    return [each for each in _between(row.python_min, row.python_max) if each in built]


def pythons_with_builds(profile: Profile) -> Sequence[str]:
    framework, python = profile.framework, profile.python
    assert python, "every project has one"
    if framework is None:
        return PYTHONS
    row = defaults.nearest_release(framework.name, framework.version)
    is_early = numbers(framework.version) < numbers(row.release)
    return (not is_early and pythons_of(framework.name, framework.version)) or [python.version]


def pythons_with_wheels(requirement: Requirement) -> set[str]:
    """Of the versions that it allows. Empty where that is not known."""
    if not requirement.specifier:
        return set()
    named = {
        release_of(clause.version) for clause in requirement.specifier if "=" in clause.operator
    }
    return {
        python
        for release in knowledge.past_releases(requirement.name)
        if release.version in named or release.version in requirement.specifier
        for python in _between(release.first_python, release.last_python)
    }


def _between(first: str, last: str) -> list[str]:
    return [each for each in PYTHONS if numbers(first) <= numbers(each) <= numbers(last)]
