"""Reverts new packages and changed marks."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gpusetup.base.units import counted, listed
from gpusetup.packages.debian import dpkg, tools, unfinished
from gpusetup.packages.debian.users_files import changed_files
from gpusetup.packages.package import needed_by
from gpusetup.transaction.changes import Change, Reverting


@dataclass(frozen=True)
class AddedPackages(Change):
    """Packages of which no version was installed."""

    names: list[str]
    configured_before: list[str]  # those whose configuration files were still there

    def describe_revert(self) -> str:
        return f"remove {counted(len(self.names), 'package')}: {listed(self.names)}"

    def revert(self, reverting: Reverting) -> None:
        tools.get_ready()
        everything = dpkg.installed_packages()
        ours = [p for p in everything if p.name in self.names or p.id in self.names]
        # A package that was unpacked and never configured holds nothing in place.
        users = [p for p in everything if p not in ours and p.state != "unpacked"]
        needed = needed_by(users, ours)
        going = [package for package in ours if package.id not in needed]
        for name in (name for package in going for name in changed_files(package.id)):
            reverting.disposal.keep_copy(Path(name))
        forced = ("--force-remove-reinstreq", "--force-hold", "--force-depends")
        if present := [package.id for package in going if package.present]:
            unfinished.run_dpkg(*forced, "--remove", *present)
        if fresh := [p.id for p in going if p.name not in self.configured_before]:
            unfinished.run_dpkg(*forced, "--purge", *fresh)
        unfinished.finish_triggers()
        if needed:
            kept = listed([id.partition(":")[0] for id in needed])
            reverting.notes.append(f"Kept {kept}, which {next(iter(needed.values()))} needs.")


@dataclass(frozen=True)
class MarkedManual(Change):
    ids: list[str]

    follows_up: ClassVar = True

    def revert(self, reverting: Reverting) -> None:
        tools.mark("auto", [p.id for p in dpkg.installed_packages(*self.ids) if p.present])
