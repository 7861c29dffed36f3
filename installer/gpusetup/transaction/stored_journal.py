"""A journal as it lies on disk.

It is a folder. `about.json` says what the run was, `changes.jsonl` has one change a line,
`files.jsonl` the content of files that gpusetup can make again, and `held/` the backups. Empty
marker files give its state:

    open              the run has not ended; without `committed` it is to be rolled back
    system            root has a half of it, whose `committed` counts for both
    committed         the run succeeded; with `open`, its tidying up is still to be done
    undoing           `undo` has begun, and is to be finished
    stuck             a change could not be reverted; only `undo` tries again
"""

import json
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from gpusetup.base import files, folders
from gpusetup.base.errors import Failure
from gpusetup.records import stacks
from gpusetup.records.own_files import Contents
from gpusetup.transaction.change_list import ChangeList
from gpusetup.transaction.changes import Change
from gpusetup.transaction.disposal import Disposal
from gpusetup.transaction.run_info import RunInfo

FORMAT = 1
SYSTEM_JOURNALS = folders.SYSTEM_RECORDS / "journal"


class StoredJournal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.id = folder.name
        self.lines = ChangeList(folder / "changes.jsonl")
        self.held = folder / "held"
        self.kept = folder.parent.parent / "kept" / self.id
        # What this very process is still making, and so needs no record to know as its own.
        self.unsealed: set[Path] = set()
        self._own: list[Contents] = []

    @cached_property
    def about(self) -> RunInfo:
        return files.read_record(self.folder / "about.json", FORMAT, _run_info) or {}

    @property
    def committed(self) -> bool:
        return (self.folder / "committed").exists()

    @property
    def undoing(self) -> bool:
        return (self.folder / "undoing").exists()

    @property
    def stuck(self) -> bool:
        return (self.folder / "stuck").exists()

    @property
    def unfinished(self) -> bool:
        return not self.committed or self.undoing or (self.folder / "open").exists()

    @property
    def undoable(self) -> bool:
        return self.about.get("undoable", True)

    @property
    def problem(self) -> str | None:
        """Why nothing may be done by this journal's word, if so."""
        try:
            changes = self.changes()
        except Failure as failure:
            return failure.message
        if not self.about and (changes or self.committed):
            return f"{folders.tilde(self.folder / 'about.json')} is damaged"
        size = self.lines.path.stat().st_size if self.lines.path.exists() else -1
        if self.committed and not self.undoing and size < self.about.get("length", 0):
            return f"{folders.tilde(self.lines.path)} is missing or cut short"
        if origin := self.copied_from:
            return f"its journal was copied or moved from {origin}, and speaks of that place"
        return None

    @property
    def copied_from(self) -> Path | None:
        """Where the journal was written, if that is not here: all its paths lead there."""
        if self.folder.parent == SYSTEM_JOURNALS:
            return None
        if written := self.about.get("user_journal"):
            return None if files.is_same_place(written, self.folder) else Path(written).parent
        # The first release did not say. Its backups, or else its stack, give it away.
        with suppress(Failure):
            for backup in (each for change in self.changes() for each in change.backups()):
                if then := next((p for p in backup.path.parents if p.name == self.id), None):
                    return None if files.is_same_place(then, self.folder) else then.parent
        stack = Path(self.about.get("stack") or "/")
        return stack.parent if stacks.is_of_another_home(stack) else None

    def changes(self) -> list[Change]:
        return [line.change for line in self.lines.read()]

    def changes_by_step(self) -> list[tuple[str, Change]]:
        return [(line.step, line.change) for line in self.lines.read()]

    def steps(self) -> list[str]:
        return list(dict.fromkeys(line.step for line in self.lines.read()))

    def mark(self, state: str) -> None:
        """Once only: the time of `committed` tells what has changed since."""
        if (self.folder / state).exists():
            return
        if state == "committed":
            with suppress(OSError):  # it only helps to notice damage
                self.update_about({"length": self.lines.path.stat().st_size})
        (self.folder / state).touch()
        files.sync_folder(self.folder)

    def update_about(self, values: RunInfo) -> None:
        about: RunInfo = {**self.about, **values}
        files.write_atomically(
            self.folder / "about.json", files.json_bytes({"format": FORMAT, **about})
        )
        self.about = about

    def note_own(self, contents: Contents) -> None:
        """Notes files that gpusetup can make again. If the note is lost, they are only kept."""
        if contents:
            self._own.append(contents)
            with (self.folder / "files.jsonl").open("a") as file:
                file.write(json.dumps(contents) + "\n")

    def instruct(self, disposal: Disposal) -> Disposal:
        """Tells it what this run knows to be gpusetup's."""
        for contents in (*self._own, *_noted_in(self.folder / "files.jsonl")):
            disposal.own.add(contents)
        disposal.doomed |= self.unsealed
        return disposal

    def delete(self) -> None:
        """With all its backups, whosever they are."""
        self.folder.rename(self.folder.with_name(f"deleted-{self.id}"))
        for deleted in self.folder.parent.glob("deleted-*"):  # also what a crash left
            files.remove(deleted)


def _run_info(data: dict[str, Any]) -> RunInfo:
    if not (isinstance(data.get("length", 0), int) and os.path.isabs(data.get("stack") or "/")):
        raise ValueError
    return cast(RunInfo, data)


def _noted_in(path: Path) -> list[Contents]:
    noted = []
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError, AttributeError):
            noted.append({name: str(content) for name, content in json.loads(line).items()})
    return cast(list[Contents], noted)
