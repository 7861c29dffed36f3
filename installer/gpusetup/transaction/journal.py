"""The journal of one run: how to undo each change, on disk before the change is made."""

import hashlib
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from gpusetup.base import files, folders, moving
from gpusetup.base.errors import Failure
from gpusetup.records.manifest import Manifest
from gpusetup.records.own_files import listed_above
from gpusetup.transaction import ending
from gpusetup.transaction.changes import Change
from gpusetup.transaction.file_changes import (
    Created,
    MadeFolder,
    MovedAside,
    Relinked,
    Rewritten,
    Scratch,
)
from gpusetup.transaction.run_info import RunInfo
from gpusetup.transaction.stored_journal import StoredJournal


def user_journals() -> Path:
    return folders.state() / "journal"


def new_run_id() -> str:
    """Ids sort by time."""
    return f"{time.time_ns():020d}-{os.getpid()}"


def is_run_id(name: str) -> bool:
    return bool(re.fullmatch(r"[0-9]+(-[0-9]+)?", name))


def journals_in(folder: Path) -> list["Journal"]:
    return [Journal(path) for path in sorted(folder.glob("[0-9]*")) if is_run_id(path.name)]


class Journal(StoredJournal):
    step = ""  # the step on whose behalf changes are recorded

    @classmethod
    def begin(cls, folder: Path, about: RunInfo) -> "Journal":
        journal = cls(folder)
        journal.held.mkdir(mode=0o700, parents=True)
        (folder / "open").touch()
        journal.lines.path.touch()
        journal.update_about(about)
        files.sync_folder(folder.parent)
        return journal

    def record(self, change: Change) -> None:
        """Call this before acting."""
        self.lines.append(self.step, change)
        self.unsealed -= {backup.path for backup in change.backups()}

    def withdraw(self, change: Change) -> None:
        """For a change that stood in for others until those were recorded."""
        line = next(line for line in self.lines.read() if line.change == change)
        self.lines.strike(line, with_later=False)

    def new_backup_path(self, name: str) -> Path:
        """An unused path whose content, once a change names it, stays until `undo` or `clean`."""
        path = self.held / f"{time.time_ns()}-{name[:100]}"
        self.unsealed.add(path)
        return path

    def make_folder(self, folder: Path) -> None:
        for missing in reversed([p for p in (folder, *folder.parents) if not os.path.lexists(p)]):
            self.record(MadeFolder(str(missing)))
            missing.mkdir()

    def will_create(self, path: Path) -> Path | None:
        """Makes room for a new file or tree. Returns the backup of what was there, if any."""
        self.make_folder(path.parent)
        backup = self.set_aside(path) if os.path.lexists(path) else None
        self.record(Created(str(path)))
        return backup

    def will_build(self, tree: Path) -> Path | None:
        """`will_create` for a tree that gets a list of its files, through `seal`."""
        backup = self.will_create(tree)
        self.unsealed.add(tree)
        return backup

    def seal(self, tree: Path, inputs: str, hashes: Mapping[str, str]) -> None:
        Manifest.seal(tree, inputs, hashes).write(tree)
        self.unsealed.discard(tree)

    def will_rewrite(self, path: Path) -> None:
        self.note_own(listed_above(path))
        backup = self.new_backup_path(path.name)
        files.write_atomically(backup, path.read_bytes())
        self.record(Rewritten(str(path), str(backup), path.stat().st_mtime_ns))

    def write_file(self, path: Path, content: bytes, mode: int | None = None) -> None:
        if path.is_file() and not path.is_symlink():
            self.will_rewrite(path)
        else:
            self.will_create(path)
        self.note_own({str(path): hashlib.sha256(content).hexdigest()})
        files.write_atomically(path, content, mode)

    def set_links(self, targets: Mapping[Path, str | None]) -> None:
        """Makes, moves or (for None) removes symbolic links."""
        for path, target in targets.items():
            if target is not None:
                self.make_folder(path.parent)
                if os.path.lexists(path) and not path.is_symlink():
                    self.set_aside(path)
        links = {str(p): [files.link_target(p), target] for p, target in targets.items()}
        links = {path: ends for path, ends in links.items() if ends[0] != ends[1]}
        if links:
            self.record(Relinked(links))
        for name, (_, target) in links.items():
            if target is None:
                os.unlink(name)
            else:
                files.link_atomically(Path(name), target)

    def set_aside(self, path: Path) -> Path:
        """Removes a path in a way that `undo` can revert. A link is moved, never followed."""
        return self._move(path, self.new_backup_path(path.name), discard=False)

    def discard(self, path: Path, parked_in: Path | None = None) -> None:
        """Disposes of a path once the run is committed. Until then it stays on its file system."""
        backup = (parked_in or path.parent) / f".gpusetup-discarded-{time.time_ns()}"
        self._move(path, backup, discard=True)

    def scratch(self, parent: Path) -> Path:
        """A new private folder that is removed however the run ends."""
        folder = parent / f".gpusetup-staging-{os.urandom(8).hex()}"
        self.record(Scratch(str(folder)))
        folder.mkdir(mode=0o700)
        return folder

    def finish(self, may_forget: bool = True) -> list[str]:
        """Brings the run to its end, whichever that is. Returns notes for the user."""
        if problem := self.problem:
            raise Failure(f"A run cannot be finished: {problem}.", ending.WAY_OUT)
        if self.committed and not self.undoing:
            return ending.tidy_up(self, may_forget)
        return ending.revert(self)

    def _move(self, path: Path, backup: Path, discard: bool) -> Path:
        self.note_own(listed_above(path))  # this run may go on to replace those lists
        self.record(MovedAside(str(path), str(backup), discard))
        moving.move_aside(path, backup)
        return backup
