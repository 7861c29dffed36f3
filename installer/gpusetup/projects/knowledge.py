"""Typed access to the tables about packages: their releases, modules, names and interfaces."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from gpusetup.model.tables import read_table


class PastRelease(NamedTuple):
    version: str  # for a framework in full, else without its patch
    day: str
    # Of its wheels, where it is compiled.
    first_python: str = "3"
    last_python: str = "4"


class ApiChange(NamedTuple):
    package: str
    versions: SpecifierSet
    not_in_compat: bool


@cache
def past_releases(package: str) -> tuple[PastRelease, ...]:
    """Oldest first. Empty for a package that the table does not follow."""
    rows = read_table("history")["releases"].get(package, "").splitlines()
    return tuple(PastRelease(*row.split()) for row in rows)


def python_days() -> Mapping[str, str]:
    """When each Python became usable."""
    return dict(read_table("history")["pythons"])


def asked_for(package: str) -> Mapping[str, str]:
    """By its version, the versions of its framework that its metadata allows."""
    return dict(read_table("history")["asks_for"].get(package, {}))


def works_with(package: str) -> Mapping[str, str]:
    """The same by ranges of its versions, where its metadata does not say."""
    return dict(read_table("ecosystem")["works_with"].get(package, {}))


def unstated_bounds(package: str) -> Mapping[str, list[str]]:
    """By the version from which it no longer needs them, its bounds on other packages."""
    return dict(read_table("ecosystem")["unstated"].get(package, {}))


def shares_frameworks_version(package: str) -> bool:
    return package in read_table("ecosystem")["same_version"]


def for_earlier_interface(framework: str, version: str) -> list[str]:
    """The packages that this version needs to give the interface of the major one before."""
    by_range = read_table("ecosystem")["earlier_interface"].get(framework, {})
    return [package for key, package in by_range.items() if version in SpecifierSet(key)]


@cache
def frameworks_needed() -> Mapping[str, str]:
    return {
        package: name for name, each in read_table("ecosystem")["needs"].items() for package in each
    }


@cache
def api_changes() -> Mapping[str, ApiChange]:
    """By dotted name."""
    return {
        name: ApiChange(row["package"], SpecifierSet(row["versions"]), "not_in_compat" in row)
        for row in read_table("api_changes")["api"]
        for name in row["names"]
    }


def computing_names() -> Mapping[str, str]:
    """Dotted names by which code builds models, each with its framework."""
    return {
        name: of for of, names in read_table("api_changes")["computes"].items() for name in names
    }


@cache
def packages_by_module() -> Mapping[str, list[str]]:
    same = {name: [name.lower().replace("_", "-")] for name in read_table("imports")["same_name"]}
    return same | dict(read_table("imports")["packages"])


def conda_packages_by_module() -> Mapping[str, str]:
    return dict(read_table("imports")["from_conda"])


def names(key: str) -> Mapping[str, str]:
    """A table of packages.toml that gives one name for another."""
    return dict(read_table("packages")[key])


def is_listed(package: str, key: str) -> bool:
    """In a list of packages.toml."""
    return any(fnmatchcase(package, pattern) for pattern in read_table("packages")[key])
