"""Takes a whole environment from one lock to another, by the packages that differ."""

from collections.abc import Collection
from functools import cached_property

from gpusetup.base import files
from gpusetup.base.credentials import without_secrets
from gpusetup.base.units import counted
from gpusetup.catalog.pylock import name_of_unlocked
from gpusetup.fetch.wheels import distributions
from gpusetup.install.environment_update import EnvironmentUpdate
from gpusetup.install.steps.framework import FrameworkStep
from gpusetup.install.steps.pins import constraints_text
from gpusetup.model.artifact import Artifact
from gpusetup.records import user_packages
from gpusetup.records.dependencies import Dependencies
from gpusetup.transaction.step import NEEDED, Stage, Status, Step, Work


class PackagesStep(Step):
    id = "packages"
    stage = Stage.BUILD

    def __init__(
        self, before: FrameworkStep, after: FrameworkStep, dropped: Collection[str]
    ) -> None:
        """`dropped` go whoever installed them."""
        self._after, self._folder, self._dropped = after, after.folder, set(dropped)
        self._installed = distributions(self._folder)
        self._wheels = [each for each in after.artifacts() if each not in before.artifacts()]
        had = set(map(without_secrets, before.unlocked))
        self._unlocked = [each for each in after.unlocked if without_secrets(each) not in had]
        self._unneeded = before.package_names - after.package_names

    @property
    def summary(self) -> str:
        names = [*(each.place for each in self._wheels), *map(name_of_unlocked, self._unlocked)]
        changed = sum(name in self._installed for name in names)
        counts = {"add": len(names) - changed, "change": changed, "remove": len(self._going)}
        acts = [f"{verb} {counted(n, 'package')}" for verb, n in counts.items() if n]
        return ", ".join(acts).capitalize() or "Record the packages"

    def details(self) -> list[str]:
        now = {name: user_packages.version_of(info) for name, info in self._installed.items()}
        locked = {file.name: file.version for file in self._after.locked}
        new = ((each.place, locked[each.place]) for each in self._wheels)
        return [
            *(_line(name, now.get(name), version) for name, version in new),
            *(f"+ {entry}, with no hash to check" for entry in self._unlocked),
            *(f"- {name} {now[name]}" for name in sorted(self._going)),
        ]

    def inspect(self) -> Status:
        return NEEDED

    def artifacts(self) -> list[Artifact]:
        return self._wheels

    def apply(self, work: Work) -> None:
        update = EnvironmentUpdate(self._folder, work.journal)
        staging = update.staging(work.fetcher.sources)
        staging.link(self._wheels)
        hashes = staging.check(self._wheels)
        staging.install_unlocked(self._unlocked)
        update.take_out(self._going)
        update.disown(self._unneeded)
        update.move_in(hashes)
        bounds = constraints_text(self._folder, self._after.layout.profile)
        update.write(user_packages.CONSTRAINTS, bounds.encode())
        update.finish(files.digest_of(self._after.inputs()))

    @cached_property
    def _going(self) -> set[str]:
        """What a package that the user installed with pip needs stays, and becomes theirs."""
        theirs = user_packages.users_packages(self._folder).keys() - self._dropped
        python = self._after.layout.profile.versions["python"] or ""
        needed = Dependencies(self._folder, python).reached_from(theirs - self._unneeded)
        going = (self._unneeded - needed) | (self._dropped - self._after.package_names)
        return going & self._installed.keys()


def _line(name: str, before: str | None, after: str) -> str:
    if before == after:
        return f"~ {name} {after}: the locked file replaces pip's copy"
    return f"~ {name} {before} -> {after}" if before else f"+ {name} {after}"
