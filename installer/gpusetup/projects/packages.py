"""Puts a project's packages on top of its framework's release."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from gpusetup.base.errors import redact
from gpusetup.base.units import listed
from gpusetup.catalog.cuda_users import is_replaced_by_build
from gpusetup.catalog.requirement import applies, exact_version, names_in
from gpusetup.model.frameworks import FRAMEWORKS, KINDS
from gpusetup.model.profile import Conda, Profile
from gpusetup.projects import knowledge
from gpusetup.projects.choosing import clashes, release_row
from gpusetup.projects.claims import breaks_with, cap_for, floor_for
from gpusetup.projects.compiling import Compiling
from gpusetup.projects.families import framework_needed_by
from gpusetup.projects.frameworks import without_builds
from gpusetup.projects.package_sources import with_sources
from gpusetup.projects.reading import Project
from gpusetup.projects.unlisted import missing_imports, modules_to_prove

# Names that now lead to a package that only fails to install, each with today's.
SUCCESSORS = {
    **knowledge.names("retired"),
    **{old: name for name, kind in KINDS.items() for old in kind.retired_packages},
}


def with_project_packages(
    base: Profile, project: Project, unlisted: Sequence[str], compiling: Compiling
) -> Profile:
    assert base.python, "every project has one"
    needs, notes = project.needs, [*base.notes, *project.needs.notes]
    requirements = for_python(needs.requirements, base.python.version, base.architecture)
    constraints = for_python(needs.constraints, base.python.version, base.architecture)
    notes += _about_frameworks(base, requirements, constraints)
    own = base.framework.kind.packages if base.framework else ()
    others = [each for each in requirements if each.name not in own]
    others = _installable(base, others, notes)
    bounds = [*others, *(each for each in constraints if each.name not in own)]
    bounds = [each for each in bounds if not knowledge.is_listed(each.name, "unwanted")]
    unfit = _unfit_add_ons(base, bounds)
    if pinned := list(filter(exact_version, unfit)):
        notes.append(f"warning: {title_of(base)} is known to break with {listed(pinned)}.")
    if broken := [*clashes(bounds, base), *(each for each in unfit if each not in pinned)]:
        notes.append(f"Loosened, as {title_of(base)} breaks with: {listed(broken, len(broken))}.")
    bounds = [each for each in bounds if each not in broken]
    bounds += _caps_on_add_ons(base, others, bounds)
    bounds += _floors_of_add_ons(base, bounds)
    locked = {each.name for each in constraints if each.url}
    packages = [_unbounded(each, with_address=each.name not in locked) for each in others]
    prefer = [
        _name(each) + (f" @ {each.url}" if each.url else without_builds(each.specifier))
        for each in bounds
        if each.specifier or (each.url and each in constraints)
        if each.name not in SUCCESSORS
    ]
    wanted = set(names_in(packages))
    optional = tuple(name for name in unlisted if name in wanted)
    python = replace(
        base.python,
        packages=tuple(dict.fromkeys((*base.python.packages, *packages, *needs.locations))),
        prefer=tuple(dict.fromkeys((*base.python.prefer, *prefer))),
        optional=optional,
        overrides=(*base.python.overrides, *(str(r) for r in needs.overrides if r.name not in own)),
        local=tuple(each.location for each in needs.folders),
        imports=modules_to_prove(project, {*wanted, *compiling.left_out} - set(optional)),
        from_source=tuple(compiling.from_source),
        import_packages=bool(packages),
    )
    provided = (*own, *(base.framework.kind.installed_with if base.framework else ()))
    python, about_sources = with_sources(python, needs, provided)
    built = [*compiling.left_out, *(entry.partition(" @ ")[0] for entry in compiling.from_source)]
    built += [name.replace("-", "_") for name in built]
    if missing := [each for each in missing_imports(project) if each not in (*provided, *built)]:
        notes.append(f"Imported, but neither listed nor added: {listed(sorted(missing), 12)}.")
    conda = Conda(
        packages=tuple({spec.split()[0]: spec for spec in reversed(needs.conda)}.values())[::-1],
        fallback=tuple(spec for spec in needs.conda_fallback if spec.split()[0] in wanted),
        for_wheels=bool(packages or needs.locations),
    )
    return replace(base, python=python, conda=conda, notes=(*notes, *about_sources))


def for_python(
    requirements: Sequence[Requirement], python: str, architecture: str | None = None
) -> list[Requirement]:
    return [each for each in requirements if applies(each, python, architecture=architecture)]


def title_of(profile: Profile) -> str:
    if framework := profile.framework:
        return f"{FRAMEWORKS[framework.name]} {framework.version}"
    return f"CUDA {profile.cuda.release}" if profile.cuda else "Python"


def _unfit_add_ons(base: Profile, bounds: Sequence[Requirement]) -> list[Requirement]:
    if (framework := base.framework) is None:
        return []
    own = (each for each in bounds if framework_needed_by(each.name) == framework.name)
    return [each for each in own if breaks_with(each, framework.version)]


def _floors_of_add_ons(base: Profile, bounds: Sequence[Requirement]) -> list[Requirement]:
    if (framework := base.framework) is None:
        return []
    bounded = {each.name for each in bounds if each.url or each.specifier}
    free = (each.name for each in bounds if each.name not in bounded)
    return [floor for name in free if (floor := floor_for(name, framework.version))]


def _caps_on_add_ons(
    base: Profile, packages: Sequence[Requirement], bounds: Sequence[Requirement]
) -> list[Requirement]:
    if (framework := base.framework) is None:
        return []
    own = (each.name for each in packages if framework_needed_by(each.name) == framework.name)
    return [
        cap
        for name in dict.fromkeys(own)
        if (cap := cap_for(name, framework.version))
        if not any(b.name == name and (b.url or exact_version(b)) for b in bounds)
        if not any(
            b.name == name and (b.specifier & cap.specifier).is_unsatisfiable() for b in bounds
        )
    ]


def _about_frameworks(
    base: Profile, requirements: Sequence[Requirement], constraints: Sequence[Requirement]
) -> list[str]:
    if base.framework is None:
        return []
    kind, given = base.framework.kind, {each.name for each in requirements}
    notes = [
        f"{name} is retired: {why}."
        for name, why in kind.retired_packages.items()
        if name in given and release_row(base).package != name
    ]
    for other in (name for name in KINDS if name != kind.name):
        if given & set(KINDS[other].packages):
            notes.append(
                f"CUDA is set up for {title_of(base)}; {other} is an ordinary package here."
            )
    taken = " ".join(base.framework.requirements)
    addressed = (r for r in (*requirements, *constraints) if r.url and r.name in kind.packages)
    if passed_over := [each for each in addressed if str(each.url) not in taken]:
        notes.append(
            redact(f"warning: took the stack's own build in place of {listed(passed_over)}.")
        )
    return notes


def _installable(
    base: Profile, requirements: Sequence[Requirement], notes: list[str]
) -> list[Requirement]:
    given = dict.fromkeys(each.name for each in requirements)
    retired = knowledge.names("retired")
    notes += [f"{name} is retired; took {retired[name]}." for name in given if name in retired]
    if unwanted := [name for name in given if knowledge.is_listed(name, "unwanted")]:
        notes.append(f"Left out what the stack brings itself or cannot use: {listed(unwanted)}.")
    if base.framework is None:
        unwanted += filter(is_replaced_by_build, given)
    return [each for each in requirements if each.name not in unwanted]


def _name(requirement: Requirement) -> str:
    return SUCCESSORS.get(requirement.name, requirement.name)


def _unbounded(requirement: Requirement, with_address: bool) -> str:
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    address = f" @ {requirement.url}" if requirement.url and with_address else ""
    return _name(requirement) + extras + address
