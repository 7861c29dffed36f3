"""Packages that a project uses but does not list: from its guides, its extras and its imports."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import and_

from packaging.requirements import Requirement

from gpusetup.base.units import listed
from gpusetup.catalog.requirement import exact_version
from gpusetup.model.frameworks import KINDS
from gpusetup.model.profile import Reason
from gpusetup.projects import claims, knowledge
from gpusetup.projects.families import family_of, is_framework
from gpusetup.projects.needs import Needs
from gpusetup.projects.reading import Project

MAX_IMPORTS = 200


def add_unlisted(project: Project, framework: str | None) -> tuple[list[str], list[Reason]]:
    """Returns the names that it added to the project's needs, and why."""
    needs = project.needs
    has_list = bool(needs.requirements) and needs.is_complete
    have = {each.name for each in needs.requirements} | {needs.name}
    have |= set(KINDS[framework].installed_with if framework else ())
    added: dict[str, str] = {}
    for file, each in _candidates(project, has_list):
        is_foreign = family_of(each.name) not in (None, framework)
        if each.name in have or is_framework(each.name) or is_foreign:
            continue
        if have.isdisjoint(_alternatives(each.name)) and not _is_from_a_location(
            each.name, project
        ):
            have.add(each.name)
            added[each.name] = needs.origins[each.name] = needs.origins.get(each.name) or file
            needs.requirements.append(each)
    needs.conda += [spec for hint in project.hints for spec in hint.conda]
    on_conda = knowledge.conda_packages_by_module()
    needs.conda += [on_conda[m] for m in on_conda if m in map(_importable, project.code.imports)]
    _add_bounds(project)
    if not added:
        return [], []
    says = f"Added what it uses but does not list: {listed(sorted(added), 12)}"
    return list(added), [Reason(next(iter(added.values())), says)]


def missing_imports(project: Project) -> list[str]:
    """Modules that no package of the stack is known to have."""
    have = {*(each.name for each in project.needs.requirements), *project.needs.conda}
    missing = []
    for module in dict.fromkeys(map(_importable, project.code.imports)):
        if known := knowledge.packages_by_module().get(module):
            is_there = any(each in have or _is_from_a_location(each, project) for each in known)
        else:  # a listed package may have it under another name
            is_there = any(_is_alike(module, each) for each in (*have, *_locations(project)))
        missing += [] if is_there else [module]
    return missing


def modules_to_prove(project: Project, packages: set[str]) -> tuple[str, ...]:
    """What the code imports of these, so that a version which lacks a module is noticed."""
    modules = (
        module
        for module in project.code.imports
        if not packages.isdisjoint(_packages_of(_importable(module)))
    )
    return tuple(sorted(modules)[:MAX_IMPORTS])


def _candidates(project: Project, has_list: bool) -> Iterator[tuple[str, Requirement]]:
    """Each with its file. Where a package comes twice, the first counts."""
    code, needs = project.code, project.needs
    imports = {_importable(module): file for module, file in reversed(code.imports.items())}
    imports = imports if has_list else code.mentioned | imports
    imported = {package for module in imports for package in _packages_of(module)}
    for hint in project.hints:
        # A guide also installs what only some of its readers want, and names placeholders.
        is_recipe = not has_list and "dockerfile" in hint.file.lower()
        for each in sorted(hint.requirements, key=lambda each: not each.specifier):
            is_known = not has_list and bool(_alternatives(each.name))
            if is_recipe or is_known or each.name in imported:
                yield hint.file, each
    offered = (each for members in needs.extras.values() for each in members)
    yield from ((needs.file, each) for each in offered if each.name in imported)
    for module, file in imports.items():
        if known := knowledge.packages_by_module().get(module):
            yield file, Requirement(known[0])


def _add_bounds(project: Project) -> None:
    """From guides first, then from the code, then from what those versions break with."""
    needs, changes = project.needs, knowledge.api_changes()
    for hint in project.hints:
        # A guide's pin on an add-on holds only with the release that the guide names.
        stated = (*hint.constraints, *hint.requirements)
        _bound(needs, [(hint.file, each) for each in stated if not knowledge.asked_for(each.name)])
    used = ((files[0], changes[name]) for name, files in claims.used_names(project.code))
    _bound(needs, [(file, Requirement(f"{api.package}{api.versions}")) for file, api in used])
    _bound(needs, [(needs.origin(name), bound) for name, bound in _unstated(needs)])


def _bound(needs: Needs, bounds: list[tuple[str, Requirement]]) -> None:
    """Each comes with its file. One counts where nothing has pinned or ruled it out yet."""
    for file, bound in bounds:
        if is_framework(bound.name) or not bound.specifier or bound.url:
            continue
        same = [r for r in (*needs.requirements, *needs.constraints) if r.name == bound.name]
        together = reduce(and_, (each.specifier for each in same), bound.specifier)
        if not (any(r.url or exact_version(r) for r in same) or together.is_unsatisfiable()):
            needs.constraints.append(bound)
            needs.origins[bound.name] = file


def _unstated(needs: Needs) -> Iterator[tuple[str, Requirement]]:
    """What a package in its listed versions breaks without, and its metadata leaves out."""
    listed_names = {each.name for each in needs.requirements}
    for each in (
        each for each in (*needs.requirements, *needs.constraints) if each.name in listed_names
    ):
        for mended_in, bounds in knowledge.unstated_bounds(each.name).items():
            if mended_in == "never" or (each.specifier & f">={mended_in}").is_unsatisfiable():
                yield from ((each.name, Requirement(text)) for text in bounds)


def _importable(module: str) -> str:
    """Its top level, unless the table gives a part of that another package."""
    deeper = (".".join(module.split(".")[:depth]) for depth in (3, 2))
    known = (each for each in deeper if each in knowledge.packages_by_module())
    return next(known, module.partition(".")[0])


def _packages_of(module: str) -> list[str]:
    """A package of the module's own name counts only where somebody has named it."""
    return knowledge.packages_by_module().get(module) or [module.lower().replace("_", "-")]


def _alternatives(package: str) -> list[str]:
    """The packages that have the same module."""
    return next((each for each in knowledge.packages_by_module().values() if package in each), [])


def _locations(project: Project) -> list[str]:
    needs = project.needs
    return [*needs.locations, *(each.path.name for each in needs.folders)]


def _is_from_a_location(package: str, project: Project) -> bool:
    names = (package, *knowledge.names("repositories").get(package, "").split())
    words = (re.split(r"[/@#=&.]", each.lower().replace("_", "-")) for each in _locations(project))
    return any(name in each for each in words for name in names)


def _is_alike(module: str, name: str) -> bool:
    return re.sub(r"[\W_]", "", module.lower()) in re.sub(r"[\W_]", "", name.lower())
