"""Typed access to profiles/tables/system_libraries.toml."""

from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from gpusetup.model.lock import LockedFile
from gpusetup.model.tables import read_table


class WheelNeed(NamedTuple):
    names: Sequence[str]
    conda: Sequence[str] = ()
    lacking: str | None = None
    versions: str | None = None
    unless_file: str | None = None
    compiled_against: bool = False

    def holds_for(self, wheel: LockedFile) -> bool:
        if wheel.name not in self.names or fnmatchcase(wheel.file, self.unless_file or ""):
            return False
        if self.versions is None:
            return True
        from packaging.specifiers import SpecifierSet

        return SpecifierSet(self.versions).contains(wheel.version, prereleases=True)


class SystemLibraries(NamedTuple):
    off_path: Sequence[str]
    cuda: Sequence[str]
    runtimes: Sequence[str]
    never_imported: Sequence[str]
    stray_modules: Sequence[str]
    same_as: Mapping[str, Sequence[str]]
    needs: Mapping[str, Sequence[str]]
    libraries: Mapping[str, str]
    wheel: Sequence[WheelNeed]


@cache
def system_libraries() -> SystemLibraries:
    data = read_table("system_libraries")
    data["wheel"] = [WheelNeed(**row) for row in data["wheel"]]
    return SystemLibraries(**data)


def needs_of(wheels: Iterable[LockedFile]) -> list[tuple[LockedFile, WheelNeed]]:
    rows = system_libraries().wheel
    return [(wheel, row) for wheel in wheels for row in rows if row.holds_for(wheel)]


def is_among(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
