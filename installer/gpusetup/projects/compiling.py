"""What in a project takes nvcc: its own CUDA code, and packages that have no wheel."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement

from gpusetup.base.errors import Failure
from gpusetup.base.units import listed
from gpusetup.catalog.compiler import compiler_of, with_nvcc
from gpusetup.catalog.ecosystem import fitted
from gpusetup.catalog.requirement import EDITABLE
from gpusetup.fetch.repositories import PREFIX, Repository
from gpusetup.model.profile import Profile, Reason
from gpusetup.model.tables import read_table
from gpusetup.model.target import Target
from gpusetup.projects import knowledge
from gpusetup.projects.reading import Project


@dataclass
class Compiling:
    reason: Reason | None = None  # for nvcc, if the stack gets it
    from_source: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def take_compiled(
    project: Project, base: Profile, target: Target, unlisted: Sequence[str], nvcc: bool
) -> Compiling:
    """Takes out of the project's needs what the resolver cannot be asked for."""
    needs, found = project.needs, Compiling()
    obstacle = _obstacle(base) if nvcc else "--no-nvcc leaves the compiler out"
    repositories = _take_repositories(project)
    from_index = [name for name in _from_the_index(project) if name not in unlisted]
    wanted = [*from_index, *repositories]
    if obstacle and wanted:
        found.left_out += wanted
        needs.notes.append(f"warning: left out {listed(wanted)}, to be compiled, as {obstacle}.")
    for name in () if obstacle else from_index:
        try:
            fitted(Requirement(name), base, target)
        except Failure as failure:
            found.left_out.append(name)
            hint = failure.hint if "gpusetup add" in failure.hint else ""
            needs.notes.append(f"warning: left out {name}. {failure.message} {hint}".rstrip())
    for name, (location, requires) in () if obstacle else repositories.items():
        found.from_source.append(f"{name} @ {location}")
        needs.requirements += map(Requirement, requires)
    needs.requirements = [each for each in needs.requirements if each.name not in found.left_out]
    built = [name for name in wanted if name not in found.left_out]
    if built:
        found.reason = Reason(needs.origin(built[0]), f"nvcc: {built[0]} has to be compiled")
    elif project.cuda_files and not obstacle:
        found.reason = Reason(project.cuda_files[0], f"nvcc: {project.cuda_files[0]} is CUDA code")
    elif project.cuda_files and base.cuda:
        needs.notes.append(f"The project's CUDA code cannot be compiled, as {obstacle}.")
    return found


def _obstacle(base: Profile) -> str | None:
    if base.cuda is None:
        return "the stack has no CUDA"
    try:
        compiler_of(with_nvcc(base))
    except Failure:
        return f"no nvcc is known for CUDA {base.cuda.release}"
    return None


def _from_the_index(project: Project) -> list[str]:
    """A source of the project's own may have them ready built."""
    needs = project.needs
    if any(each.name == "--find-links" and "://" in each.value for each in needs.source_options):
        return []
    elsewhere = {each.name for each in (*needs.requirements, *needs.constraints) if each.url}
    elsewhere |= {each.only_for for each in needs.source_options if each.only_for}
    given = dict.fromkeys(each.name for each in needs.requirements if each.name not in elsewhere)
    return [name for name in given if knowledge.is_listed(name, "needs_nvcc")]


def _take_repositories(project: Project) -> dict[str, tuple[str, list[str]]]:
    """By package: its address, and what it requires."""
    needs, known, found = project.needs, read_table("builds")["repository"], {}
    named = [each.url for each in (*needs.requirements, *needs.constraints) if each.url]
    for text in (*named, *needs.locations):
        if not (location := text.removeprefix(EDITABLE)).startswith(PREFIX):
            continue
        repository = Repository.at(location)
        folder = re.sub(r"(\.git)?/*$", "", repository.url).rpartition("/")[2].lower()
        if (row := known.get(folder)) and not repository.subdirectory:
            found[row["package"]] = repository.location, row.get("requires", [])
            needs.locations = [each for each in needs.locations if each != text]
    needs.requirements = [each for each in needs.requirements if each.name not in found]
    needs.constraints = [each for each in needs.constraints if each.name not in found]
    return found
