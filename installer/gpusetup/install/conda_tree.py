"""What a stack takes from its conda/ prefix, which is itself on no search path."""

import json
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from gpusetup.base import files, folders
from gpusetup.base.rendering import render
from gpusetup.base.units import listed
from gpusetup.catalog.conda_wishes import wishes_of
from gpusetup.catalog.system_libraries import is_among, system_libraries
from gpusetup.host.elf import read_elf
from gpusetup.install.layout import Layout

_LIBRARY = re.compile(r"lib(.+)\.so(\.[\d.]+)?")


class CondaTree:
    """It is empty for a stack that has no conda packages."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._folder = layout, layout.folder / "conda"
        self.site = self._folder / layout.site_packages

    def links(self) -> dict[str, Path]:
        """By their place in the stack. conda-forge's Python searches its own lib folder first."""
        links = {f"python/lib/{path.name}": path for path in self._libraries}
        return links | {f"env/bin/{p.name}": p for p in self.programs if not _is_python_script(p)}

    def launchers(self) -> dict[str, bytes]:
        """A Python package's commands would start conda's Python, which has no wheels."""
        return {
            f"env/bin/{script.name}": os.fsencode(
                render("python-launcher.sh", python=self._layout.python, script=script)
            )
            for script in filter(_is_python_script, self.programs)
        }

    def notes(self) -> list[str]:
        table = system_libraries() if self._packages else None
        hidden = [n for n in self._asked_for if table and is_among(n, table.off_path)]
        if not (hidden := [name for name in hidden if self._programs_of(name)]):
            return []
        place = folders.tilde(self._folder / "bin")
        return [f"So that your own come first, only {place} has the programs of {listed(hidden)}."]

    @cached_property
    def programs(self) -> list[Path]:
        """Of the packages that were asked for, and not of all that those depend on."""
        shown = (n for n in self._asked_for if not is_among(n, system_libraries().off_path))
        return [program for name in shown for program in self._programs_of(name)]

    def libraries_by_stem(self) -> dict[str, str]:
        """What `ctypes.util.find_library` is to answer: the name by which the loader finds each."""
        found = {}
        for path in sorted(self._libraries, key=lambda path: len(path.name), reverse=True):
            if (name := _LIBRARY.fullmatch(path.name)) and (elf := read_elf(path)):
                found[name[1]] = str(self._layout.folder / "python/lib" / (elf.soname or path.name))
        return {stem: path for stem, path in found.items() if self._has(os.path.basename(path))}

    def preloaded(self) -> dict[str, list[str]]:
        """By top-level module. The loader skips Python's folder for a file that has a RUNPATH."""
        site = self._layout.folder / "env" / self._layout.site_packages
        found: dict[str, dict[str, None]] = {}
        for file in files.walk_files(site) if self._libraries else ():
            if ".so" in file.name and (elf := read_elf(Path(file.path))) and elf.runpath:
                top = os.path.relpath(file.path, site).split("/")[0].split(".")[0]
                for name in filter(self._only_source_of, elf.needed):
                    found.setdefault(top, {})[str(self._layout.folder / "python/lib" / name)] = None
        return {top: list(paths) for top, paths in sorted(found.items())}

    def _has(self, name: str) -> bool:
        return (self._folder / "lib" / name).is_file()

    def _only_source_of(self, name: str) -> bool:
        """One that Python or a wheel brings too is left to the loader."""
        own = self._layout.folder / "python/lib" / name
        is_pythons = own.exists() and files.link_target(own) != str(self._folder / "lib" / name)
        return self._has(name) and not is_pythons and name not in self._names_in_wheels

    @cached_property
    def _names_in_wheels(self) -> set[str]:
        site = self._layout.folder / "env" / self._layout.site_packages
        return {file.name for file in files.walk_files(site) if not file.is_symlink()}

    @cached_property
    def _libraries(self) -> list[Path]:
        """With the folders of libraries, which those look for beside the link that loaded them."""
        found = sorted(self._folder.glob("lib/*")) if self._packages else []
        return [path for path in found if _is_library(path) or _holds_libraries(path)]

    @cached_property
    def _packages(self) -> dict[str, Any]:
        present = self._layout.has_conda_packages
        records = (json.loads(p.read_bytes()) for p in self._folder.glob("conda-meta/*.json"))
        return {record["name"]: record for record in records} if present else {}

    @cached_property
    def _asked_for(self) -> list[str]:
        def with_members(name: str) -> Iterator[str]:
            if package := self._packages.get(name):
                yield name
                if not package["files"]:  # it only stands for others
                    yield from (spec.split()[0] for spec in package["depends"])

        wishes = wishes_of(self._layout.profile, self._layout.recipe.lock) if self._packages else []
        names = (name for wish in wishes for name in with_members(wish.name))
        return [name for name in dict.fromkeys(names) if name in self._packages]

    def _programs_of(self, package: str) -> list[Path]:
        names = (name for name in self._packages[package]["files"] if re.match(r"bin/[^.]", name))
        paths = (self._folder / name for name in names if name.count("/") == 1)
        return [path for path in paths if path.is_file() and os.access(path, os.X_OK)]


def _is_library(path: Path) -> bool:
    return bool(_LIBRARY.fullmatch(path.name)) and path.is_file()


def _holds_libraries(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith("python") and any(path.glob("*.so*"))


def _is_python_script(program: Path) -> bool:
    with program.open("rb") as file:
        start = file.read(1000)
    # The second form is for a path that `#!` cannot take.
    return bool(re.match(rb"#!(/bin/sh\n'''exec' )?.*[/ ]python[\d.]*\b(?!/)", start))
