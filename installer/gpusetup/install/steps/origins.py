"""For an environment that an earlier release built, whose packages name files in the cache."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpusetup.base import files
from gpusetup.base.units import counted
from gpusetup.fetch import direct_url
from gpusetup.fetch.wheels import distributions
from gpusetup.install.tree_step import TreeStep
from gpusetup.records.manifest import MANIFEST, Manifest, entry_for
from gpusetup.transaction.changes import Change, Reverting
from gpusetup.transaction.disposal import Disposal
from gpusetup.transaction.step import Stage, Status, Step, Work


@dataclass(frozen=True)
class DroppedOrigin(Change):
    """Moved back after pip has removed its package, the file would make a broken one."""

    path: str
    text: str
    mtime_ns: int

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def revert(self, reverting: Reverting) -> None:
        path = Path(self.path)
        if path.parent.is_dir() and not os.path.lexists(path):
            files.write_atomically(path, self.text.encode())
            os.utime(path, ns=(self.mtime_ns, self.mtime_ns))


class OriginsStep(Step):
    id = "origins"
    stage = Stage.BUILD
    summary = "Have `pip freeze` print versions in place of paths"

    def __init__(self, framework: TreeStep) -> None:
        self._framework, self._folder = framework, framework.folder

    @cached_property
    def _packages(self) -> list[Path]:
        found = list(filter(direct_url.names_the_cache, distributions(self._folder).values()))
        manifest = Manifest.read(self._folder) if found else None
        ours = manifest.entries if manifest else {}
        return [info for info in found if self._name(info / direct_url.FILE) in ours]

    def details(self) -> list[str]:
        return [f"remove the {direct_url.FILE} of {counted(len(self._packages), 'package')}"]

    def inspect(self) -> Status:
        return Status(needed=not self._framework.needed and bool(self._packages))

    def apply(self, work: Work) -> None:
        manifest, listing = Manifest.read(self._folder), self._folder / MANIFEST
        assert manifest is not None
        entries, listed_at = dict(manifest.entries), listing.stat().st_mtime_ns
        disposal = Disposal(work.journal.kept)
        for info in self._packages:
            path = info / direct_url.FILE
            work.journal.record(DroppedOrigin(str(path), path.read_text(), path.stat().st_mtime_ns))
            disposal.delete_own(path)
            work.journal.write_file(info / "RECORD", direct_url.record_with(info, None))
            del entries[self._name(path)]
            entries[self._name(info / "RECORD")] = entry_for(str(info / "RECORD"))
        work.journal.write_file(listing, Manifest(manifest.inputs, entries).to_bytes())
        # The list vouches for what has not changed since its date, and nothing else was checked.
        os.utime(listing, ns=(listed_at, listed_at))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self._folder))
