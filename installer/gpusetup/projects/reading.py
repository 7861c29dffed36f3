"""Finds the file that says what a project needs, and reads it."""

import re
from pathlib import Path

from packaging.specifiers import SpecifierSet

from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.base.user_text import read_text
from gpusetup.projects.environment_yml import read_environment
from gpusetup.projects.frameworks import family_of
from gpusetup.projects.needs import Needs
from gpusetup.projects.pyproject_toml import read_pyproject
from gpusetup.projects.requirements_txt import read_requirements

# In a folder, the first of these that names a framework is read.
FILE_NAMES = (
    "requirements.txt",
    "pyproject.toml",
    "environment.yml",
    "environment.yaml",
    "requirements-gpu.txt",
    "requirements_gpu.txt",
)


def read_project(path: Path) -> Needs:
    if not path.is_dir():
        return _with_python_file(_read_file(path), path.parent)
    present = {file.name.lower(): file for file in sorted(path.iterdir())}
    files = [present[name] for name in FILE_NAMES if name in present]
    if not files:
        raise BadInput(
            f"{path} has no requirements.txt, pyproject.toml or environment.yml.",
            "Name the file that lists its packages: gpusetup install -r FILE.",
        )
    passed_over: list[Needs] = []
    for file in files:
        needs = _read_file(file)
        if any(family_of(each.name) for each in needs.requirements):
            break
        passed_over.append(needs)
    else:
        return passed_over[0]
    # A file may hold little more than the index from which another's packages come.
    needs.source_options[:0] = [each for other in passed_over for each in other.source_options]
    if file.name.lower().endswith("gpu.txt"):  # it often only adds to requirements.txt
        for other in passed_over:
            needs.requirements += other.requirements
            needs.constraints += other.constraints
            needs.locations += other.locations
    elif len(files) > 1:
        others = listed(other.name for other in files if other != file)
        needs.notes.insert(0, f"Read {file.name}, not {others}.")
    return _with_python_file(needs, path)


def _read_file(path: Path) -> Needs:
    readers = {".toml": read_pyproject, ".yml": read_environment, ".yaml": read_environment}
    needs = Needs()
    readers.get(path.suffix.lower(), read_requirements)(path, needs)
    return needs


def _with_python_file(needs: Needs, folder: Path) -> Needs:
    file = folder / ".python-version"
    if file.is_file() and (version := re.match(r"\s*(3\.\d\d?)\b", read_text(file))):
        needs.python = SpecifierSet(f"=={version[1]}.*")
    return needs
