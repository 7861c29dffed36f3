"""What one of a project's files asks for, whichever format it has."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpusetup.base.errors import BadInput
from gpusetup.catalog.requirement import EDITABLE, parse

MAX_PACKAGES = 5000


class SourceOption(NamedTuple):
    name: str  # pip's long one
    value: str  # an address still has its ${VARIABLES}
    where: str
    wins: bool = False  # over the default index, whatever versions that has
    only_for: str | None = None  # a package that is tied to this index


class PackageFolder(NamedTuple):
    path: Path
    editable: bool = True
    extras: tuple[str, ...] = ()

    @property
    def location(self) -> str:
        return (EDITABLE if self.editable else "") + self.path.as_uri()


@dataclass
class Needs:
    requirements: list[Requirement] = field(default_factory=list)
    # Bounds on packages that are installed only if something else needs them.
    constraints: list[Requirement] = field(default_factory=list)
    # Repositories and archives that were given with no name.
    locations: list[str] = field(default_factory=list)
    python: SpecifierSet = field(default_factory=SpecifierSet)
    cuda: str | None = None
    indexes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    source_options: list[SourceOption] = field(default_factory=list)  # in the order they count
    from_conda: list[str] = field(default_factory=list)  # names that pip would not be asked for
    file: str = ""  # within the project
    # By package, and for "python": the file that names it, where several files are merged.
    origins: dict[str, str] = field(default_factory=dict)
    folders: list[PackageFolder] = field(default_factory=list)
    overrides: list[Requirement] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)  # specs of what only conda has
    conda_fallback: list[str] = field(default_factory=list)  # of what the index may lack
    # Extras and dependency groups, whether taken or not.
    extras: dict[str, list[Requirement]] = field(default_factory=dict)
    name: str | None = None  # of the package that the file describes
    is_package: bool = False
    is_complete: bool = True  # False where only running the file would tell all
    day: str | None = None  # on which its versions were current, if it says
    locked_from: dict[str, str] = field(default_factory=dict)  # in a lock: each package's index
    mentions: list[str] = field(default_factory=list)  # other lists that it says to install
    # By framework, the versions that its prose names. Any of them will do.
    stated: dict[str, list[SpecifierSet]] = field(default_factory=dict)

    def add(self, text: str, where: Path | str, constraint: bool = False) -> None:
        if len(self.requirements) + len(self.constraints) >= MAX_PACKAGES:
            raise BadInput(f"{where}: there are over {MAX_PACKAGES} packages.", "Check the path.")
        (self.constraints if constraint else self.requirements).append(required(text, where))

    def set_python(self, text: str, where: Path | str) -> None:
        try:
            self.python = SpecifierSet(f"=={text}.*" if text[:1].isdigit() else text)
        except InvalidSpecifier:
            hint = 'Write it like ">=3.8".'
            raise BadInput(f"{where}: {text!r} is not a range of Python versions.", hint) from None

    def origin(self, name: str) -> str:
        return self.origins.get(name, self.file)


def required(text: str, where: Path | str) -> Requirement:
    requirement = parse(text)
    try:
        urlsplit((requirement and requirement.url) or "")
    except ValueError:
        requirement = None
    if requirement is None:
        raise BadInput(
            f"{where}: {text[:100]!r} is not a requirement.",
            'Write one package at a time, such as "pandas" or "pandas==1.3.5".',
        )
    return requirement
