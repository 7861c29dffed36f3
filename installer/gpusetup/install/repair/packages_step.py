"""Replaces, adds and removes packages in an environment that is the user's."""

from collections.abc import Callable, Iterator
from pathlib import Path

from gpusetup.base.units import counted
from gpusetup.fetch import wheels
from gpusetup.host.pythons import Interpreter, distributions_in
from gpusetup.install import package_files
from gpusetup.install.repair.solving import PackageChanges
from gpusetup.model.artifact import Artifact
from gpusetup.records.manifest import Manifest
from gpusetup.transaction import space
from gpusetup.transaction.step import Status, Step, Work


class RepairPackagesStep(Step):
    id = "packages"

    def __init__(self, python: Interpreter, changes: PackageChanges) -> None:
        self._python, self._changes = python, changes
        self.removes = any(name in python.distributions for name in self.names)

    @property
    def names(self) -> list[str]:
        return sorted({*self._changes.install, *self._changes.remove})

    @property
    def summary(self) -> str:
        return f"Change {counted(len(self.names), 'package')}, and keep the others"

    def details(self) -> list[str]:
        return [f"{name} {text}" for name, text in self._lines()]

    def _lines(self) -> Iterator[tuple[str, str]]:
        for name, (before, after) in self.versions().items():
            text = f"{before} -> {after}" if before != after else f"{before}, installed again"
            text = text if before and after else f"{after}, new" if after else f"{before}, removed"
            by_conda = before and self._python.distributions[name].installer == "conda"
            yield name, text + (" (conda installed it, and will not know)" if by_conda else "")

    def versions(self) -> dict[str, tuple[str | None, str | None]]:
        """Before and after."""
        old, new = self._python.distributions.get, self._changes.install.get
        pairs = ((name, old(name), new(name)) for name in self.names)
        return {n: (a.version if a else None, b.version if b else None) for n, a, b in pairs}

    def inspect(self) -> Status:
        return Status(needed=bool(self.names))

    def artifacts(self) -> list[Artifact]:
        return [Artifact.locked(file) for file in self._changes.install.values()]

    def room(self, size_of: Callable[[Artifact], int]) -> dict[Path, int]:
        return {
            self._python.prefix: space.copied_into(self._python.prefix, self.artifacts(), size_of)
        }

    def apply(self, work: Work) -> None:
        prefix, journal = self._python.prefix, work.journal
        staged, hashes = journal.scratch(prefix), {}
        if artifacts := self.artifacts():
            staging = wheels.Environment(prefix, online=False, prefix=staged)
            staging.link(artifacts)
            hashes = staging.check(artifacts)
        here = list(distributions_in(self._python.site_packages))
        going = [each.metadata for each in here if each.name in self.names]
        staying = [each.metadata for each in here if each.name not in self.names]
        package_files.take_out(prefix, going, staying, journal)
        entries = Manifest.seal(staged, "", hashes).entries
        owned = {name: entry for name, entry in entries.items() if name in hashes}
        journal.note_own({f"{prefix}/{name}": entry[2] for name, entry in owned.items()})
        package_files.move_in(staged, prefix, owned, journal)
        now = {each.name: each.version for each in distributions_in(self._python.site_packages)}
        left = {name: now.get(name) for name in self.names}
        journal.update_about({"site_packages": str(self._python.site_packages), "packages": left})
