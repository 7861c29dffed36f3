"""A profile for a project: its framework's release, with its other packages on top."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpusetup.base.errors import BadInput, redact
from gpusetup.base.units import listed
from gpusetup.base.versions import major_of, numbers
from gpusetup.catalog import names
from gpusetup.catalog.consistency import PYTHONS
from gpusetup.catalog.document import WrongValue
from gpusetup.catalog.loading import load_name, without_cuda
from gpusetup.catalog.locks import stored_lock
from gpusetup.catalog.requirement import parse
from gpusetup.model import tables
from gpusetup.model.frameworks import FRAMEWORKS, KINDS, all_titles, is_frameworks_index
from gpusetup.model.lock import WHEELS
from gpusetup.model.profile import Profile
from gpusetup.model.target import Target
from gpusetup.projects import choosing
from gpusetup.projects.frameworks import family_of, wanted_framework, without_builds
from gpusetup.projects.needs import Needs
from gpusetup.projects.package_sources import with_sources
from gpusetup.projects.reading import FILE_NAMES, read_project

# These names now lead to a package that only fails to install.
_RENAMED = {"sklearn": "scikit-learn", "pil": "pillow"}
SUCCESSORS = _RENAMED | {old: name for name, kind in KINDS.items() for old in kind.retired_packages}


def profile_for_project(path: Path, target: Target, cpu: bool) -> Profile:
    """Where no allowed release fits the GPU, the project's own: check_fit then says why."""
    path = path.expanduser().resolve()
    needs = read_project(path)
    try:
        base = _base_profile(path, needs, Target() if cpu else target)
    except WrongValue as wrong:
        raise wrong.in_file(path) from None
    profile = _with_needs(without_cuda(base) if cpu else base, needs)
    folder = path if path.is_dir() else path.parent
    return replace(
        profile,
        name=_stack_name(folder, path),
        description=f"{_title(profile)} for {folder.name}",
        source=path,
    )


def moved_to(profile: Profile, name: str) -> Profile:
    """The same project on another release. Bounds that belong to the old one are dropped."""
    base = load_name(name)
    base = without_cuda(base) if profile.cuda is None else base
    if not (profile.framework and profile.python):
        return base
    if not (base.framework and base.python and base.framework.name == profile.framework.name):
        raise BadInput(
            f"The project uses {FRAMEWORKS[profile.framework.name]}, which {name} does not have.",
            "Leave out --profile, or choose one from `gpusetup profiles` that has it.",
        )
    locked = {file.name: file.version for file in stored_lock(base, [WHEELS]).files(WHEELS)}
    bounds = [found for found in map(parse, profile.python.prefer) if found]
    loosened = [
        each
        for each in bounds
        if family_of(each.name) == base.framework.name
        or (each.name in locked and locked[each.name] not in each.specifier)
    ]
    notes = [*profile.notes, f"Moved from {_title(profile)} to {_title(base)}."]
    major = major_of(profile.framework.version)
    if major != major_of(base.framework.version) and major in base.framework.kind.next_major_notes:
        notes.append(base.framework.kind.next_major_notes[major])
    notes += [f"Loosened for it: {listed(loosened)}."] if loosened else []
    index = profile.python.index
    # The nearer to its old Python, the more of the project's pins have wheels.
    pythons = choosing.pythons_for(choosing.release_row(base), SpecifierSet())
    before = numbers(profile.python.version)[1]
    python = replace(
        profile.python,
        version=min(pythons, key=lambda version: abs(numbers(version)[1] - before)),
        index=None if index and is_frameworks_index(index) else index,
        prefer=tuple(str(each) for each in bounds if each not in loosened),
    )
    return replace(
        base,
        name=profile.name,
        description=profile.description.replace(_title(profile), _title(base)),
        python=python,
        source=profile.source,
        notes=tuple(notes),
    )


def _base_profile(path: Path, needs: Needs, target: Target) -> Profile:
    """The release and its Python. Where markers name several, the newest Python's counts."""
    allowed = [python for python in PYTHONS[::-1] if f"{python}.9" in needs.python] or PYTHONS[::-1]
    found = (wanted_framework(_for_python(needs.requirements, python)) for python in allowed)
    wanted = next(filter(None, found), None)
    if wanted is None:
        raise BadInput(
            f"{path} names none of {all_titles('and')}.",
            "Add the one that the project uses to its packages, such as `torch`.",
        )
    if not wanted.versions:
        bounds = wanted_framework([each for each in needs.constraints if each.name == wanted.name])
        wanted = bounds or wanted
    base = choosing.choose_release(wanted, needs, target)
    assert base.python, "every framework has one"
    version = choosing.choose_python(base, needs.python, needs.requirements)
    if not choosing.pythons_for(choosing.release_row(base), needs.python):
        needs.notes.append(
            f"{_title(base)} has no build for Python {needs.python}; took {version}."
        )
    if wanted.cuda and "." in wanted.cuda and base.cuda and base.cuda.release != wanted.cuda:
        needs.notes.append(f"Took the default build of {_title(base)}, not CUDA {wanted.cuda}'s.")
    elif needs.cuda and base.cuda and base.cuda.release != needs.cuda:
        needs.notes.append(f"{_title(base)} gets its CUDA {base.cuda.release}, not {needs.cuda}.")
    return replace(base, python=replace(base.python, version=version))


def _with_needs(base: Profile, needs: Needs) -> Profile:
    assert base.python and base.framework, "_base_profile gives both"
    notes = list(needs.notes)
    requirements = _for_python(needs.requirements, base.python.version)
    given = {each.name for each in requirements}
    kind = base.framework.kind
    for name, why in kind.retired_packages.items():
        if name in given and choosing.release_row(base).package != name:
            notes.append(f"{name} is retired: {why}.")
    retired = sorted(given & set(_RENAMED))
    notes += [f"{name} is retired; took {SUCCESSORS[name]}." for name in retired]
    others = [each for each in requirements if each.name not in kind.packages]
    for other in (name for name in FRAMEWORKS if name != base.framework.name):
        if given & set(KINDS[other].packages):
            notes.append(f"CUDA is set up for {_title(base)}; {other} is an ordinary package here.")
    if unwanted := [each.name for each in others if _is_unwanted(each.name)]:
        notes.append(f"Left out what the stack brings itself or cannot use: {listed(unwanted)}.")
    others = [each for each in others if not _is_unwanted(each.name)]
    bounds = [*others, *_for_python(needs.constraints, base.python.version)]
    bounds = [each for each in bounds if each.name not in kind.packages]
    if broken := choosing.clashes(bounds, base):
        notes.append(f"Loosened, as {_title(base)} breaks with: {listed(broken)}.")
    # The stack's own build was proved with its CUDA, which cannot be said of any other.
    own = [each for each in needs.constraints if each.name in kind.packages]
    if addressed := [each for each in (*requirements, *own) if each.url and each not in others]:
        notes.append(
            redact(f"warning: took the stack's own build in place of {listed(addressed)}.")
        )
    python = replace(
        base.python,
        packages=tuple(dict.fromkeys((*map(_unbounded, others), *needs.locations))),
        prefer=tuple(
            dict.fromkeys(
                _name(each) + (f" @ {each.url}" if each.url else without_builds(each.specifier))
                for each in bounds
                if each.specifier or (each.url and each not in others)
                if each not in broken and each.name not in SUCCESSORS
            )
        ),
    )
    python, about_sources = with_sources(python, needs)
    return replace(base, python=python, notes=(*notes, *about_sources))


def _for_python(requirements: Sequence[Requirement], python: str) -> list[Requirement]:
    linux = {"sys_platform": "linux", "platform_system": "Linux", "platform_machine": "x86_64"}
    values = {**linux, "python_version": python, "python_full_version": f"{python}.9"}

    def applies(requirement: Requirement) -> bool:
        try:
            return requirement.marker is None or requirement.marker.evaluate(values)
        except (UndefinedComparison, UndefinedEnvironmentName, KeyError):
            raise BadInput(
                f"The marker of `{requirement}` makes no sense.", "Correct it."
            ) from None

    return list(filter(applies, requirements))


def _is_unwanted(package: str) -> bool:
    return any(fnmatchcase(package, pattern) for pattern in tables.unwanted_packages())


def _name(requirement: Requirement) -> str:
    return SUCCESSORS.get(requirement.name, requirement.name)


def _unbounded(requirement: Requirement) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return _name(requirement) + extras + (f" @ {requirement.url}" if requirement.url else "")


def _stack_name(folder: Path, path: Path) -> str:
    """Two folders of one name get different stacks, as do two lists in one folder."""
    usual = path == folder or path.name.lower() in FILE_NAMES[:4]
    label = re.sub(r"[^a-z0-9]+", "-", folder.name.lower())[:40].strip("-") or "project"
    return f"{label}-{names.short_digest(str(folder if usual else path))}"


def _title(profile: Profile) -> str:
    assert profile.framework, "a project's profile has one"
    return f"{FRAMEWORKS[profile.framework.name]} {profile.framework.version}"
