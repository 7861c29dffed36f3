"""Every claim about a project's framework, in the order of their weight."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from packaging.requirements import Requirement

from gpusetup.base.versions import release_of
from gpusetup.catalog.build_marks import cuda_of_index
from gpusetup.catalog.consistency import PYTHONS
from gpusetup.catalog.requirement import parse
from gpusetup.model import tables
from gpusetup.model.profile import Reason
from gpusetup.model.tables import FrameworkRelease
from gpusetup.projects import claims, knowledge, pythons
from gpusetup.projects.claims import Claim, known_versions
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.code import SourceCode

_parsed = cache(parse)


def all_claims(
    name: str, needs: Needs, hints: Sequence[Needs], code: SourceCode, day: str | None
) -> Iterator[Claim]:
    """The weightiest first."""
    packages = list(claims.from_packages(name, needs))
    yield from (claim for claim in packages if claim.is_firm)
    yield from claims.from_code(name, code, day)
    yield from _for_python(name, needs)
    yield from claims.from_hints(name, hints, day)
    yield from (claim for claim in packages if not claim.is_firm)
    cuda, file = cuda_named([needs, *hints])
    rows = [row for row in tables.framework_releases(name) if cuda in (row.cuda, *row.other_builds)]
    built = _of_releases(name, rows)
    # An image's CUDA does not bind a framework that brings its own.
    is_binding = "dockerfile" not in file.lower() or not all(row.in_wheels for row in rows)
    if built and (file == needs.file or (is_binding and not claims.is_stale(name, built, day))):
        yield Claim(built, Reason(file, f"{file} asks for CUDA {cuda}"))
    for hint in hints:
        yield from _for_python(name, hint)
    pinned = {
        p.name for row in tables.framework_releases(name) for p in map(_parsed, row.pins) if p
    }
    bounded = {each.name: each for each in needs.requirements if each.specifier}
    for each in (
        r for r in bounded.values() if r.name in pinned or knowledge.past_releases(r.name)
    ):
        file = needs.origin(each.name)
        reason = Reason(file, f"it works with {each.name}{each.specifier} in {file}")
        rows = [row for row in tables.framework_releases(name) if not clashing([each], row.pins)]
        if len(rows) < len(tables.framework_releases(name)):
            yield Claim(_of_releases(name, rows), reason)
        if with_wheels := pythons.pythons_with_wheels(each):
            yield Claim(_running_on(name, with_wheels), reason)
    rows = [row for row in tables.framework_releases(name) if not row.links_driver]
    yield Claim(_of_releases(name, rows), Reason("", "it is the first that gpusetup can prove"))


def cuda_named(sources: Sequence[Needs]) -> tuple[str | None, str]:
    """The release, and the file that names it."""
    for needs in sources:
        if cuda := next(filter(None, map(cuda_of_index, needs.indexes)), needs.cuda):
            return cuda, needs.file
    return None, ""


def clashing(requirements: Sequence[Requirement], pins: Sequence[str]) -> list[Requirement]:
    names = {each.name for each in requirements}
    bounds = {p.name: p.specifier for p in map(_parsed, pins) if p and p.name in names}
    return [
        each
        for each in requirements
        if each.name in bounds
        for clause in each.specifier
        if clause.operator in ("==", ">=", ">", "~=")
        and not bounds[each.name].contains(clause.version.removesuffix(".*"), prereleases=True)
    ]


def _for_python(name: str, needs: Needs) -> Iterator[Claim]:
    if needs.python:
        file = needs.origin("python")
        allowed = {each for each in PYTHONS if pythons.allows(needs.python, each)}
        yield Claim(
            _running_on(name, allowed),
            Reason(file, f"{file} asks for Python {claims.as_said(needs.python)}"),
        )


def _running_on(name: str, allowed: set[str]) -> frozenset[str]:
    return frozenset(v for v in known_versions(name) if allowed & set(pythons.pythons_of(name, v)))


def _of_releases(name: str, rows: Iterable[FrameworkRelease]) -> frozenset[str]:
    releases = {row.release for row in rows}
    return frozenset(each for each in known_versions(name) if release_of(each) in releases)
