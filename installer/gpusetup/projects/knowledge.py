"""Typed access to the tables about packages: their releases, modules, names and interfaces."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from gpusetup.catalog.add_ons import (
    asked_for,
    for_earlier_interface,
    is_listed,
    unstated_bounds,
    works_with,
)
from gpusetup.model.tables import read_table

__all__ = ["asked_for", "for_earlier_interface", "is_listed", "unstated_bounds", "works_with"]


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


def shares_frameworks_version(package: str) -> bool:
    return package in read_table("ecosystem")["same_version"]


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
