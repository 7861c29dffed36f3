"""For `undo` of an uninstall: gives the rebuilt stack the user's files back."""

import os
from pathlib import Path

from gpusetup.base import files, folders, moving
from gpusetup.records import stacks, user_packages
from gpusetup.records.manifest import MANIFEST
from gpusetup.records.own_files import is_same_file
from gpusetup.records.recipe import RECIPE
from gpusetup.transaction.disposal import Disposal
from gpusetup.transaction.journal import Journal
from gpusetup.transaction.step import Status, Step, Work

# One that is in a backup was damaged, and the rebuilt stack has its own.
_RECORDS = (MANIFEST, RECIPE, stacks.RECORD, user_packages.ORIGINALS)
_FIRST_RELEASE = "yours"  # its backups were in the journal, and all but the additions in `loose`


def backup_folder(journal: Journal) -> Path:
    """Where an uninstall has left the user's files."""
    if (inside := journal.held / _FIRST_RELEASE).is_dir():
        return inside
    return Disposal(journal.kept).place_of(Path(journal.about.get("stack") or "/"))


class RestoreStep(Step):
    id = "restore"
    summary = "Put back the files that you had added or changed"

    def __init__(self, folder: Path, backup: Path) -> None:
        self._folder, self._backup = folder, backup
        self._sources = {backup: folder}
        if backup.parts[-2:] == ("held", _FIRST_RELEASE):
            self._sources = {backup / tree: folder / tree for tree in stacks.TREES}
            self._sources[backup / "loose"] = folder

    def details(self) -> list[str]:
        return [f"from {folders.tilde(self._backup)}"]

    def inspect(self) -> Status:
        return Status(needed=files.is_real_folder(self._backup))

    def apply(self, work: Work) -> None:
        environment, disposal = self._folder / "env", Disposal(work.journal.kept)
        for name in user_packages.replaced_by(self._backup / "env", environment):
            disposal.delete_own(environment / name)
            for folder in Path(name).parents[:-1]:
                files.remove_if_empty(environment / folder)
        for source, target in self._sources.items():
            if source.is_dir():
                self._put_back(source, target, work.journal, disposal)

    def drop_restored(self, disposal: Disposal) -> None:
        """Once the run is committed, the backups need not hold what is in place again."""
        for source, target in self._sources.items():
            if files.is_real_folder(source):
                disposal.delete_own(source, target, copies=[target])
        for folder in (f for f in self._backup.parents if f.is_relative_to(disposal.keep_in)):
            files.remove_if_empty(folder)

    def _put_back(self, source: Path, target: Path, journal: Journal, disposal: Disposal) -> None:
        is_record = target.name in _RECORDS and self._folder in target.parents[:2]
        if files.is_real_folder(source) and files.is_real_folder(target):
            for name in os.listdir(source):
                self._put_back(source / name, target / name, journal, disposal)
        elif not (is_record or is_same_file(source, target)):
            if os.path.lexists(target) and not files.is_real_folder(target):
                disposal.delete_own(target)  # this run has just built it
            if os.path.lexists(target) or self._folder in (target, target.parent):
                journal.will_create(target)
            moving.duplicate(source, target)
