"""Everything that one purge removes, changes and keeps."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from gpusetup.base.files import digest_of
from gpusetup.packages.package import Package
from gpusetup.purge.facts import Group
from gpusetup.purge.selection import Selection
from gpusetup.records.system_components import SystemComponent


@dataclass(frozen=True)
class Edit:
    path: Path
    before: bytes
    after: bytes


@dataclass(frozen=True)
class SystemChanges:
    """All that root does."""

    packages: tuple[Package, ...] = ()
    protected: tuple[Package, ...] = ()  # from `autoremove`: the driver and container tools
    paths: Mapping[Path, str] = field(default_factory=dict)  # each with what it is
    # Toolkit folders that packages share, and that are no toolkit any more afterwards.
    hollowed: tuple[Path, ...] = ()
    emptied: tuple[Path, ...] = ()  # folders that go if nothing is left in them
    relinks: Mapping[Path, Path] = field(default_factory=dict)
    alternatives: tuple[tuple[Group, tuple[str, ...]], ...] = ()  # with the choices that go
    edits: tuple[Edit, ...] = ()
    components: tuple[SystemComponent, ...] = ()  # gpusetup's records of what goes

    def removes(self, path: str | Path) -> bool:
        return lies_in(path, self.paths, self.hollowed)

    def outline(self) -> dict[str, list[str]]:
        """For root to compare with its own plan: a digest of every field, and names to report."""
        # A package's state may change, as root first has dpkg take in its own journal.
        packages = {"packages": self.packages, "protected": self.protected}
        versions = {name: [(p.id, p.version) for p in some] for name, some in packages.items()}
        return {
            "digest": [digest_of(repr(vars(self) | versions))],
            "packages": [package.id for package in self.packages],
            "paths": [str(path) for path in self.paths],
            "edits": [str(edit.path) for edit in self.edits],
            "alternatives": [path for _, going in self.alternatives for path in going],
            "records": [str(component.record) for component in self.components],
        }


@dataclass(frozen=True)
class PurgePlan:
    selection: Selection
    releases: tuple[str, ...] = ()  # of the toolkits that go
    staying: tuple[str, ...] = ()  # and of those that do not
    system: SystemChanges = field(default_factory=SystemChanges)
    personal_edits: tuple[Edit, ...] = ()  # made as the user
    takes_driver: bool = False
    left_to_user: tuple[Package, ...] = ()  # where gpusetup cannot remove packages
    remove_command: tuple[str, ...] = ()
    kept: Mapping[str, str] = field(default_factory=dict)  # each with the reason
    unreadable: frozenset[Path] = frozenset()  # what it was made without
    # By file, the lines under /etc that the user's own startup files need.
    spared_lines: Mapping[str, list[int]] = field(default_factory=dict)

    @property
    def changes_system(self) -> bool:
        system = self.system
        return any(
            (system.packages, system.paths, system.relinks, system.alternatives, system.edits)
        )

    @property
    def broken_stacks(self) -> list[str]:
        return sorted({stack for component in self.system.components for stack in component.users})

    @property
    def command_for_user(self) -> str | None:
        names = sorted({package.name for package in self.left_to_user})
        return shlex.join([*self.remove_command, *names]) if names else None


def lies_in(path: str | Path, *collections: Collection[Path]) -> bool:
    """Whether a path, or a folder above it, is among these."""
    place = Path(os.path.normpath(path))
    return any(each in some for each in (place, *place.parents) for some in collections)
