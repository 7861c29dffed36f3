"""Packages that may be left out of the wheels: optional ones, and those that conda-forge has."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from gpusetup.catalog.availability import Availability
from gpusetup.catalog.lock_notes import CUDA_PACKAGES
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.relaxing import Answer, Unresolvable, WheelResolver
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.catalog.wheel_dates import versions_of
from gpusetup.catalog.wheel_request import WheelQuery
from gpusetup.catalog.wheel_wishes import UNDATED

_CLASHES = "it cannot be installed together with the rest"


def without_condas(
    asked: WheelQuery, specs: Sequence[str], availability: Availability
) -> tuple[WheelQuery, dict[str, str]]:
    """Also gives, by package, why the index does not serve."""
    wanted = dict(map(_name_and_versions, specs))
    names = [name for name in names_in(asked.python.packages) if name in wanted]
    availability.read(names)
    faults = {n: _fault(n, wanted[n] & versions_of(asked, n), asked, availability) for n in names}
    reasons = {name: fault for name, fault in faults.items() if fault}
    # Else a wheel that depends on one could not be had either.
    absent = [name for name in reasons if _fault(name, SpecifierSet(), asked, availability)]
    asked = _without(asked, reasons)
    return replace(asked, excluded=(*asked.excluded, *absent)), reasons


def with_optional(asked: WheelQuery, resolver: WheelResolver) -> tuple[Answer, dict[str, str]]:
    """The best answer, and why each optional package that it lacks was left out."""
    optional = set(map(canonicalize_name, asked.python.optional))
    present = (found.name for found in map(parse, asked.requirements) if found)
    names = [name for name in dict.fromkeys(present) if name in optional]
    availability, reasons = resolver.availability, {}
    availability.read(on_index := [name for name in names_in(asked.requirements) if name in names])
    for name in on_index:
        hard = versions_of(replace(asked, bounds=()), name)
        if fault := _fault(name, hard, asked, availability):
            reasons[name] = fault
    answer = required = resolver.best(_without(asked, names))
    taken: list[str] = []
    # All at once, then by halves, since mostly few are at fault.
    waiting = [[name for name in names if name not in reasons]]
    while waiting and (group := waiting.pop()):
        question = _without(asked, set(names) - {*taken, *group})
        result = _extended(required, question, resolver)
        if not isinstance(result, str):
            answer, taken = result, [*taken, *group]
        elif len(group) == 1:
            reasons[group[0]] = result
        else:
            waiting += [group[len(group) // 2 :], group[: len(group) // 2]]
    return answer, reasons


def _extended(required: Answer, question: WheelQuery, resolver: WheelResolver) -> Answer | str:
    """An answer that gives up nothing of the required one, or why there is none."""
    settled, before = required
    had = _versions(before)
    question = replace(
        question,
        bounds=settled.bounds,
        before=settled.before if question.python.resolve_before else question.before,
        dates={**question.dates, **settled.dates},
        undated=settled.undated,
        wheels_only=settled.wheels_only,
    )
    try:
        request, resolution = resolver.best(question)
    except Unresolvable as error:
        is_unbuilt = "building from source is disabled" in error.message
        return "it, or a package that it needs, cannot be built" if is_unbuilt else _CLASHES
    lost = any(bound.name in had and bound not in request.bounds for bound in settled.bounds)
    if lost or (question.python.resolve_before and request.before != settled.before):
        return _CLASHES
    now = _versions(resolution)
    own = set(names_in(question.requirements)) - {*names_in(question.python.packages), *UNDATED}
    moved = (name for name in had if now.get(name, had[name]) != had[name])
    if name := next((n for n in moved if n.startswith(CUDA_PACKAGES) or n in own), None):
        return f"it would change the framework's {name} to {now[name]}"
    if compiled := sorted(resolver.to_compile(resolution) - resolver.to_compile(before)):
        return f"{compiled[0]} would have to be compiled"
    return request, resolution


def _fault(
    name: str, versions: SpecifierSet, asked: WheelQuery, availability: Availability
) -> str | None:
    if not availability.offers(name):
        return "the package index does not have it"
    if not availability.usable(name, versions):
        return f"the package index has no {name}{versions} for Python {asked.python.version}"
    if availability.needs_compiling(name, versions):
        return "it would have to be compiled"
    return None


def _without(asked: WheelQuery, names: Iterable[str]) -> WheelQuery:
    names = set(names)
    kept = (text for text in asked.requirements if not ((f := parse(text)) and f.name in names))
    # A tied package is looked for even where nothing names it.
    tied = names & asked.python.sources.tied.keys()
    return replace(asked, requirements=tuple(kept), excluded=(*asked.excluded, *sorted(tied)))


def _name_and_versions(spec: str) -> tuple[str, SpecifierSet]:
    """Of a conda spec. Versions that pip has no way to write count as any."""
    name, versions = re.findall(r"([\w.-]*)\s*(\S*)", spec.rpartition("::")[2])[0]
    try:
        return canonicalize_name(name), SpecifierSet(re.sub(r"^(?=\d)", "==", versions))
    except InvalidSpecifier:
        return canonicalize_name(name), SpecifierSet()


def _versions(resolution: Resolution) -> dict[str, str]:
    return {file.name: file.version for file in resolution.files}
