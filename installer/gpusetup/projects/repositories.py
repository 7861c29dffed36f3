"""The repositories in a project's lists that can be built only beside the framework.

`install` and `lock` fetch each and read its files, without running them. What they find is kept,
since a plan has no network.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement

from gpusetup.base import files, folders, log
from gpusetup.base.credentials import without_secrets
from gpusetup.base.errors import Failure
from gpusetup.base.user_text import read_text
from gpusetup.catalog import names
from gpusetup.catalog.requirement import EDITABLE
from gpusetup.catalog.source_metadata import SETUP_FILES, needs_stack_to_build
from gpusetup.fetch.repositories import PREFIX, Repository
from gpusetup.host.pythons import canonical
from gpusetup.projects.extras import take_extras
from gpusetup.projects.file_tree import list_files
from gpusetup.projects.lists import read_package
from gpusetup.projects.needs import Needs
from gpusetup.projects.reading import read_project

FORMAT = 1


class Extension(NamedTuple):
    package: str
    commit: str
    requires: list[str]
    has_cuda_code: bool


class ListedRepository(NamedTuple):
    repository: Repository
    entry: Requirement | str  # with a name, or a bare address
    extras: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return " ".join((without_secrets(self.repository.location), *self.extras))


def known_extensions(project: Path, needs: Needs) -> list[tuple[ListedRepository, Extension]]:
    known = _findings(project)
    return [(each, found) for each in _listed(needs) if (found := known.get(each.key))]


def read_repositories(project: Path, anew: bool) -> bool:
    """Those that have not been read before, or all. Says whether anything has changed."""
    before = _findings(project)
    findings = {} if anew else dict(before)
    for each in _listed(read_project(project)):
        if each.key not in findings:
            from gpusetup.base.activity import activity

            try:
                with activity(f"Reading {each.repository.location}"):
                    findings[each.key] = _read(each)
            except Failure as failure:  # the resolver meets it too, and says what to do
                log.write(failure.message)
    if findings != before:
        found = {key: each and each._asdict() for key, each in findings.items()}
        (place := _place(project)).parent.mkdir(parents=True, exist_ok=True)
        files.write_atomically(place, files.json_bytes({"format": FORMAT, "repositories": found}))
    return findings != before


def _listed(needs: Needs) -> Iterator[ListedRepository]:
    # A lock's address wins over the list's.
    addressed = {each.name: each for each in (*needs.requirements, *needs.constraints) if each.url}
    for wanted in needs.requirements:
        if (entry := addressed.pop(wanted.name, None)) and str(entry.url).startswith(PREFIX):
            extras = tuple(sorted(wanted.extras))
            yield ListedRepository(Repository.at(str(entry.url)), entry, extras)
    for text in needs.locations:
        if (location := text.removeprefix(EDITABLE)).startswith(PREFIX):
            yield ListedRepository(Repository.at(location), text)


def _read(listed: ListedRepository) -> Extension | None:
    """None for one that the resolver can build by itself."""
    repository = listed.repository
    with tempfile.TemporaryDirectory() as scratch:
        commit = repository.check_out(top := Path(scratch), submodules=False).revision
        folder = top / repository.subdirectory
        scripts = (folder / each for each in SETUP_FILES)
        if not any(needs_stack_to_build(read_text(each)) for each in scripts if each.is_file()):
            return None
        package = read_package(folder, top)
        take_extras(package, listed.extras)
        has_cuda_code = bool(list_files(top).cuda_files)
    given = listed.entry.name if isinstance(listed.entry, Requirement) else None
    name = package.name or given or Path(repository.subdirectory or repository.url).stem
    return Extension(canonical(name), commit, list(map(str, package.requirements)), has_cuda_code)


def _findings(project: Path) -> dict[str, Extension | None]:
    return files.read_record(_place(project), FORMAT, _from_json) or {}


def _place(project: Path) -> Path:
    return folders.state() / "repositories" / f"{names.short_digest(str(project))}.json"


def _from_json(data: dict[str, Any]) -> dict[str, Extension | None]:
    return {key: each and Extension(**each) for key, each in data["repositories"].items()}
