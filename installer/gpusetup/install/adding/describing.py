"""Asks a folder, an archive or a repository for its name and requirements.

That runs its own code, as in pip, and with the stack's framework, which a setup.py may import.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpusetup.base import folders
from gpusetup.base.activity import activity
from gpusetup.base.errors import BadInput, Failure, redact
from gpusetup.base.units import listed
from gpusetup.catalog.requirement import applies, parse
from gpusetup.fetch.repositories import PREFIX
from gpusetup.fetch.sources import Sources
from gpusetup.host.pythons import canonical
from gpusetup.install.adding.typed import TypedSource
from gpusetup.install.builds.backend import FolderBuild
from gpusetup.install.builds.contents import digest_of_source, has_cuda_code
from gpusetup.install.builds.folder import SourceFolder
from gpusetup.install.builds.gpus import gpus_of
from gpusetup.install.builds.settings import build_variables
from gpusetup.install.builds.sources import source_folder, workplace
from gpusetup.install.builds.wanted import DIGEST_MARK
from gpusetup.install.cures import cure_for_failed_build
from gpusetup.install.problem import BuildFailed
from gpusetup.model.additions import AddedSource
from gpusetup.records.recipe import Recipe
from gpusetup.records.stacks import Stack


class Described(NamedTuple):
    source: AddedSource
    has_cuda_code: bool


def describe(typed: TypedSource, stack: Stack, recipe: Recipe, sources: Sources) -> Described:
    is_remote = typed.location.startswith(PREFIX)
    path = SourceFolder.named(typed.location).path
    shown = redact(typed.location) if is_remote else folders.tilde(path)
    try:
        with activity(f"Read {shown}"), workplace() as scratch:
            folder, location = source_folder(typed.location, scratch, sources.offline)
            if not (is_remote or folder.editable):
                location += DIGEST_MARK + digest_of_source(path)
            label, for_cuda = typed.name or path.stem, has_cuda_code(folder.path)
            variables = build_variables(label, gpus_of(recipe), recipe.whole_profile)
            if for_cuda and stack.versions["cuda"] and "CUDA_HOME" not in stack.variables:
                # nvcc comes later, and most scripts only join paths to this.
                variables["CUDA_HOME"] = str(scratch)
            plain = SourceFolder(folder.path, editable=False)
            found = FolderBuild(label, plain, stack, sources, scratch, variables).metadata()
            name, stated = canonical(found.metadata["Name"] or ""), found.requires or []
            offered = [canonical(each) for each in found.metadata.get_all("Provides-Extra") or ()]
    except Failure as failure:
        kind = Failure if is_remote or isinstance(failure, BuildFailed) else BadInput
        cause = f"Cannot add {shown}: {failure.message}"
        cure = cure_for_failed_build(failure, stack, is_retried=False)
        raise kind(cause if "\n" in cause else f"{cause.rstrip('.')}.", cure) from None
    if name in ("", "unknown"):
        raise BadInput(f"{shown} gives its package no name.", "Add one to its setup.py.")
    if typed.name and typed.name != name:
        raise BadInput(
            f"{shown} is {name}, not {typed.name}.", "Correct the name, or leave it out."
        )
    if unknown := [each for each in typed.extras if canonical(each) not in offered]:
        hint = f"It has {listed(offered)}." if offered else "It has none."
        raise BadInput(f"{name} has no extra {listed(unknown)}.", hint)
    requires = _applying(stated, typed.extras, stack.versions["python"] or "")
    return Described(AddedSource(name, location, tuple(dict.fromkeys(requires))), for_cuda)


def _applying(stated: Sequence[str], extras: Sequence[str], python: str) -> Iterator[str]:
    for each in map(parse, stated):
        if each and any(applies(each, python, extra) for extra in ("", *extras)):
            each.marker = None
            yield str(each)
