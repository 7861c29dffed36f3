"""The same project on another release than its own."""

from dataclasses import replace

from packaging.requirements import Requirement

from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.base.versions import major_of, numbers
from gpusetup.catalog.compiler import with_nvcc
from gpusetup.catalog.loading import load_name, without_cuda
from gpusetup.catalog.locks import stored_lock
from gpusetup.catalog.requirement import parse
from gpusetup.model.frameworks import FRAMEWORKS, is_frameworks_index
from gpusetup.model.lock import WHEELS
from gpusetup.model.profile import Profile
from gpusetup.projects import knowledge
from gpusetup.projects.families import family_of
from gpusetup.projects.packages import title_of
from gpusetup.projects.pythons import pythons_with_builds


def moved_to(profile: Profile, name: str) -> Profile:
    """Bounds that belong to the old release are dropped."""
    base = load_name(name).on(profile.architecture)
    base = without_cuda(base) if profile.cuda is None else base
    if profile.python is None:
        return base
    if not (base.framework and base.python and _is_same_framework(profile, base)):
        used = FRAMEWORKS[profile.framework.name] if profile.framework else "no framework"
        raise BadInput(
            f"The project uses {used}, which {name} does not have.",
            "Leave out --profile, or choose one from `gpusetup profiles` that has it.",
        )
    assert profile.framework, "it is the same"
    bounds = [found for found in map(parse, profile.python.prefer) if found]
    loosened = _belonging_to_the_old(bounds, base)
    notes = [*profile.notes, f"Moved from {title_of(profile)} to {title_of(base)}."]
    framework, major = base.framework, major_of(profile.framework.version)
    added: list[str] = []
    if major != major_of(framework.version) and major in framework.kind.next_major_notes:
        framework = replace(framework, interface=major)
        notes.append(framework.kind.next_major_notes[major])
        added = knowledge.for_earlier_interface(framework.name, framework.version)
    notes += [f"Loosened for it: {listed(loosened, len(loosened))}."] if loosened else []
    index, before = profile.python.index, numbers(profile.python.version)[1]
    # The nearer to its old Python, the more of the project's pins have wheels.
    version = min(pythons_with_builds(base), key=lambda each: abs(numbers(each)[1] - before))
    is_same_python = version == profile.python.version
    python = replace(
        profile.python,
        version=version,
        index=base.python.index or (None if index and is_frameworks_index(index) else index),
        packages=tuple(dict.fromkeys((*profile.python.packages, *added))),
        prefer=tuple(str(each) for each in bounds if each not in loosened),
        resolve_before=profile.python.resolve_before if is_same_python else None,
    )
    return replace(
        with_nvcc(base) if profile.cuda and profile.cuda.nvcc else base,
        name=profile.name,
        description=profile.description.replace(title_of(profile), title_of(base)),
        framework=framework,
        python=python,
        conda=profile.conda,
        source=profile.source,
        notes=tuple(notes),
        evidence=profile.evidence,
        immovable=profile.immovable,
    )


def _is_same_framework(one: Profile, other: Profile) -> bool:
    return bool(one.framework and other.framework and one.framework.name == other.framework.name)


def _belonging_to_the_old(bounds: list[Requirement], base: Profile) -> list[Requirement]:
    assert base.framework, "moved_to has checked that"
    locked = {file.name: file.version for file in stored_lock(base, [WHEELS]).files(WHEELS)}
    return [
        each
        for each in bounds
        if not each.url
        if family_of(each.name) == base.framework.name
        or (each.name in locked and locked[each.name] not in each.specifier)
    ]
