"""Typed access to what the tables say of the packages around a framework."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

from packaging.specifiers import SpecifierSet

from gpusetup.model.frameworks import KINDS
from gpusetup.model.tables import read_table


@cache
def family_of(package: str) -> str | None:
    """The framework that a package is, or is made for."""
    return next((name for name, kind in KINDS.items() if re.fullmatch(kind.add_ons, package)), None)


def framework_needed_by(package: str) -> str | None:
    return family_of(package) or _frameworks_needed().get(package)


def asked_for(package: str) -> Mapping[str, str]:
    """By its version, the versions of its framework that its metadata allows."""
    return dict(read_table("history")["asks_for"].get(package, {}))


def works_with(package: str) -> Mapping[str, str]:
    """The same by ranges of its versions, where its metadata does not say."""
    return dict(read_table("ecosystem")["works_with"].get(package, {}))


def serves(framework: str) -> Mapping[str, Mapping[str, str]]:
    """The same again, by package, for those that say nothing about a project's framework."""
    return dict(read_table("ecosystem")["serves"].get(framework, {}))


def tied_to(framework: str) -> list[str]:
    """The packages that any of those three tables has for it."""
    table = read_table("ecosystem")
    named = (*table["in_step"], *table["works_with"])
    own = (name for name in named if framework_needed_by(name) == framework)
    return list(dict.fromkeys((*own, *serves(framework))))


def unstated_bounds(package: str) -> Mapping[str, list[str]]:
    """By the version from which it no longer needs them, its bounds on other packages."""
    return dict(read_table("ecosystem")["unstated"].get(package, {}))


def for_earlier_interface(framework: str, version: str) -> list[str]:
    """The packages that this version needs to give the interface of the major one before."""
    by_range = read_table("ecosystem")["earlier_interface"].get(framework, {})
    return [package for key, package in by_range.items() if version in SpecifierSet(key)]


def is_listed(package: str, key: str) -> bool:
    """In a list of packages.toml."""
    return any(fnmatchcase(package, pattern) for pattern in read_table("packages")[key])


def is_cuda_wheel(package: str) -> bool:
    """One of NVIDIA's wheels that make up a stack's CUDA."""
    return re.fullmatch(read_table("ecosystem")["cuda_wheels"], package) is not None


def well_known() -> set[str]:
    """For guessing what a misspelt name means."""
    table, imports = read_table("ecosystem"), read_table("imports")
    by_module = (name for names in imports["packages"].values() for name in names)
    same = (name.lower().replace("_", "-") for name in imports["same_name"])
    listed = (*table["dated"], *table["in_step"], *read_table("packages")["needs_nvcc"])
    return {*listed, *_frameworks_needed(), *read_table("cuda_users")["package"], *by_module, *same}


@cache
def _frameworks_needed() -> Mapping[str, str]:
    return {
        package: name for name, each in read_table("ecosystem")["needs"].items() for package in each
    }
