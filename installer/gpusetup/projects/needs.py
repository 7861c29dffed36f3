"""What a project's files ask for, whichever format they have."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpusetup.base.errors import BadInput
from gpusetup.catalog.requirement import parse

MAX_PACKAGES = 5000


class SourceOption(NamedTuple):
    name: str  # pip's long one
    value: str  # an address still has its ${VARIABLES}
    where: str
    wins: bool = False  # over the default index, whatever versions that has


@dataclass
class Needs:
    requirements: list[Requirement] = field(default_factory=list)
    # Bounds on packages that are installed only if something else needs them.
    constraints: list[Requirement] = field(default_factory=list)
    # Repositories and folders that were given with no name.
    locations: list[str] = field(default_factory=list)
    python: SpecifierSet = field(default_factory=SpecifierSet)
    cuda: str | None = None
    indexes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    source_options: list[SourceOption] = field(default_factory=list)  # in the order they count
    from_conda: list[str] = field(default_factory=list)  # names that pip would not be asked for

    def add(self, text: str, where: Path | str, constraint: bool = False) -> None:
        requirement = parse(text)
        if requirement is None:
            raise BadInput(
                f"{where}: {text[:100]!r} is not a requirement.",
                'Write one package at a time, such as "pandas" or "pandas==1.3.5".',
            )
        if len(self.requirements) + len(self.constraints) >= MAX_PACKAGES:
            raise BadInput(f"{where}: there are over {MAX_PACKAGES} packages.", "Check the path.")
        (self.constraints if constraint else self.requirements).append(requirement)
