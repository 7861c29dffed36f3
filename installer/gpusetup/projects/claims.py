"""What each piece of evidence says about the framework's version."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpusetup.base.versions import numbers, release_of
from gpusetup.catalog.requirement import exact_version
from gpusetup.model import tables
from gpusetup.model.frameworks import KINDS
from gpusetup.model.profile import Reason
from gpusetup.projects import knowledge
from gpusetup.projects.dating import days_after
from gpusetup.projects.families import family_of, framework_needed_by
from gpusetup.projects.frameworks import wanted_versions
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.code import SourceCode

# What was out of date this long before the last work on a project is a leftover.
STALE_GUIDE_DAYS, STALE_CODE_DAYS = 3 * 365, 365
# In a large project, a few files that use a vanished name are leftovers too.
FEW_FILES = 0.1
_ANY_LATER = "9999"


class Claim(NamedTuple):
    versions: frozenset[str]
    reason: Reason
    # Against a firm one the code does not run. Any other gives way, where the GPU needs that.
    is_firm: bool = False
    is_of_package: bool = False


@cache
def known_versions(framework: str) -> dict[str, str]:
    """Each with its day, oldest first. Those after the catalogue's newest are not proved yet."""
    rows = tables.framework_releases(framework)
    newest = {row.release: numbers(row.newest) for row in rows}
    days = {row.newest: row.resolve_before for row in rows}
    for release in knowledge.past_releases(framework):
        limit = newest.get(release_of(release.version), numbers(rows[0].release))
        if (0, 1, 0) <= numbers(release.version) <= limit and release.version.count(".") == 2:
            days[release.version] = release.day
    return {version: days[version] for version in sorted(days, key=numbers)}


def versions_in(framework: str, ranges: Iterable[SpecifierSet]) -> frozenset[str]:
    return frozenset(v for each in set(ranges) for v in each.filter(known_versions(framework)))


def from_packages(framework: str, needs: Needs) -> Iterator[Claim]:
    """Of those that work with only some versions of the framework."""
    wanted = {each.name for each in needs.requirements} | set(KINDS[framework].installed_with)
    bounds: dict[str, SpecifierSet] = {}
    for each in (*needs.requirements, *needs.constraints):
        if each.name in wanted and not each.url and framework_needed_by(each.name) == framework:
            bounds[each.name] = bounds.get(each.name, SpecifierSet()) & each.specifier
    for name, versions in sorted(bounds.items(), key=lambda item: "==" not in str(item[1])):
        if allowed := versions_in(framework, _working_with(name, versions)):
            file = needs.origin(name)
            says = f"{name}{versions} in {file} needs it" if versions else f"{name} needs it"
            yield Claim(allowed, Reason(file, says), bool(versions), is_of_package=True)


def from_code(framework: str, code: SourceCode, day: str | None) -> Iterator[Claim]:
    changes = knowledge.api_changes()
    for name, files in used_names(code):
        package, versions, _ = changes[name]
        if family_of(package) != framework:
            continue
        ranges = [versions] if package == framework else _working_with(package, versions)
        allowed = versions_in(framework, ranges)
        is_rare = len(files) < FEW_FILES * code.importers[name.partition(".")[0]]
        if allowed and not (is_rare and is_stale(framework, allowed, day, STALE_CODE_DAYS)):
            yield Claim(allowed, Reason(files[0], f"{files[0]} uses {as_written(name)}"), True)


def from_hints(framework: str, hints: Sequence[Needs], day: str | None) -> Iterator[Claim]:
    found = []
    for hint in hints:
        for each in hint.requirements:
            ranges = [wanted_versions(framework, [each]).versions]
            if not ranges[0] and each.specifier and framework_needed_by(each.name) == framework:
                ranges = list(_working_with(each.name, each.specifier))
            if any(ranges):
                found.append((hint.file, f"has {each.name}{each.specifier}", ranges))
    for hint in (hint for hint in hints if framework in hint.stated):
        # A bare major version, or a lower bound, must not water down a release that is named.
        said = hint.stated[framework]
        releases = [each for each in said if str(each).count(".") > 1]
        found.append((hint.file, "names it", releases))
        found += [
            (hint.file, f"says {as_said(each)}", [each]) for each in said if each not in releases
        ]
    for file, says, ranges in found:
        allowed = versions_in(framework, ranges)
        if allowed and not is_stale(framework, allowed, day):
            yield Claim(allowed, Reason(file, f"{file} {says}"))


def breaks_with(requirement: Requirement, framework_version: str) -> bool:
    """Whether none of its versions works with that one, although a resolver would take them."""
    ranges = list(_working_with(requirement.name, requirement.specifier))
    is_known = bool(ranges and requirement.specifier and knowledge.works_with(requirement.name))
    return is_known and not any(framework_version in each for each in ranges)


def cap_for(package: str, framework_version: str) -> Requirement | None:
    """On an add-on whose metadata would let a resolver take one that is too new."""
    if not knowledge.works_with(package):
        return None
    released = [each.version for each in knowledge.past_releases(package)]
    fitting = [
        number
        for number, version in enumerate(released)
        if any(
            framework_version in r for r in _working_with(package, SpecifierSet(f"=={version}.*"))
        )
    ]
    if fitting and fitting[-1] + 1 < len(released):
        return Requirement(f"{package}<{released[fitting[-1] + 1]}")
    return None


def floor_for(package: str, framework_version: str) -> Requirement | None:
    """Of a lagging add-on: its first release for that framework, which is from a later day."""
    asked = knowledge.asked_for(package) if knowledge.is_listed(package, "lagging") else {}
    fitting = [each for each in asked if framework_version in SpecifierSet(asked[each])]
    return Requirement(f"{package}>={min(fitting, key=numbers)}") if fitting else None


def used_names(code: SourceCode) -> list[tuple[str, list[str]]]:
    """Those that most files use first, and those that nothing can stand in for before them."""
    changes = knowledge.api_changes()
    return sorted(
        code.dating.items(), key=lambda use: (not changes[use[0]].not_in_compat, -len(use[1]), use)
    )


def as_written(name: str) -> str:
    module, dot, rest = name.partition(".")
    return (KINDS[module].alias if module in KINDS else module) + dot + rest


def as_said(versions: SpecifierSet) -> str:
    """==3.7.* gives 3.7, and the lower bound comes first."""
    clauses = sorted(map(str, versions), reverse=True)
    return ",".join(
        each.removeprefix("==").removesuffix(".*").removesuffix(".99") for each in clauses
    )


def is_stale(
    framework: str, allowed: frozenset[str], day: str | None, days: int = STALE_GUIDE_DAYS
) -> bool:
    known, newest = known_versions(framework), max(allowed, key=numbers)
    ended = [known[each] for each in known if numbers(each)[:2] > numbers(newest)[:2]]
    return bool(day and ended and days_after(min(ended), days) < day)


def _working_with(package: str, versions: SpecifierSet) -> Iterator[SpecifierSet]:
    """The framework's versions, for each version of the package that is allowed."""
    asked, by_range = knowledge.asked_for(package), knowledge.works_with(package)
    pin = exact_version(Requirement(f"{package}{versions}"))
    if knowledge.shares_frameworks_version(package):
        yield SpecifierSet(str(versions).partition("+")[0])
        return
    ends = (".".join(map(str, numbers(clause.version))) for clause in versions)
    released = (each.version for each in knowledge.past_releases(package))
    last = max(asked, key=numbers, default=None)
    samples = [*asked, *released, *filter(None, ends)]
    if not (knowledge.is_listed(package, "lagging") and any(versions.filter(samples))):
        samples.append(_ANY_LATER)
    for version in [pin.partition("+")[0]] if pin else versions.filter(samples):
        same = [asked[each] for each in asked if version in SpecifierSet(f"=={each}")]
        same = same or [bound for key, bound in by_range.items() if version in SpecifierSet(key)]
        if not same and last and numbers(version) > numbers(last):
            same = [">=" + asked[last].rpartition("=")[2]]
        yield from map(SpecifierSet, same)
