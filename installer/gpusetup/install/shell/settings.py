"""What the rc block sets, and the lines that say so in one shell's language."""

import os
import re
from dataclasses import dataclass

from gpusetup.base import files, folders
from gpusetup.base.rendering import TEMPLATES, render
from gpusetup.records.stacks import Stack

_SPECIAL_IN_QUOTES = {"sh": r'[\\"$`]', "fish": r'[\\"$]'}


@dataclass(frozen=True)
class ShellSettings:
    dialect: str
    programs: tuple[str, ...]
    libraries: tuple[str, ...]
    variables: dict[str, str]
    everyone: bool

    @classmethod
    def for_stack(cls, stack: Stack, dialect: str, everyone: bool) -> "ShellSettings":
        return cls(dialect, stack.path_entries, stack.library_entries, stack.variables, everyone)

    def lines(self) -> bytes:
        return os.fsencode(render(f"rc.{self.dialect}", **self._values()))

    def digest(self) -> str:
        """Tells whether a block is current without rendering it."""
        return files.digest_of((TEMPLATES / f"rc.{self.dialect}.j2").read_text(), self._values())

    def _values(self) -> dict[str, object]:
        # Not every toolkit has extras/CUPTI. One that is still to be installed has no folder yet.
        libraries = list(filter(os.path.isdir, self.libraries)) or self.libraries
        return {
            "programs": list(map(self._escaped, self.programs)),
            "libraries": list(map(self._escaped, libraries)),
            "variables": {name: self._escaped(value) for name, value in self.variables.items()},
            "everyone": self.everyone,
        }

    def _escaped(self, path: str) -> str:
        """To stand between double quotes."""
        home = f"{folders.home()}/"
        start = "$HOME/" if path.startswith(home) and not self.everyone else ""
        rest = path.removeprefix(home) if start else path
        return start + re.sub(_SPECIAL_IN_QUOTES[self.dialect], r"\\\g<0>", rest)
