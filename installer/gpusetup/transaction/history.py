"""The runs that have a journal. A run has a user's half, root's half, or both."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.records.recipe import Recipe
from gpusetup.transaction.journal import Journal, journals_in, user_journals
from gpusetup.transaction.run_info import RunInfo
from gpusetup.transaction.stored_journal import FORMAT, SYSTEM_JOURNALS


@dataclass(frozen=True)
class Run:
    id: str
    user: Journal | None
    system: Journal | None

    @property
    def halves(self) -> list[Journal]:
        return [half for half in (self.user, self.system) if half]

    @property
    def about(self) -> RunInfo:
        return next((half.about for half in self.halves if half.about), RunInfo())

    @property
    def title(self) -> str:
        started = time.localtime(int(self.id.partition("-")[0]) / 1e9)
        what = self.about.get("action", "run") + (f" of {self.stack.name}" if self.stack else "")
        return f"the {what} ({time.strftime('%Y-%m-%d %H:%M', started)})"

    @property
    def stack(self) -> Path | None:
        return Path(folder) if (folder := self.about.get("stack")) else None

    @property
    def is_mine(self) -> bool:
        if self.user is not None:
            return True
        in_another_home = os.path.exists(self.about.get("user_journal", ""))
        return self.about.get("uid") == os.getuid() and not in_another_home

    @property
    def committed(self) -> bool:
        """Root's half is marked first. The first release began with the user's."""
        return any(half.committed for half in self.halves)

    @property
    def undoing(self) -> bool:
        return any(half.undoing for half in self.halves)

    @property
    def stuck(self) -> bool:
        return any(half.stuck for half in self.halves)

    @property
    def unfinished(self) -> bool:
        """One that cannot be undone has no journal once it is finished."""
        return any(half.unfinished or not half.undoable for half in self.halves)

    @property
    def problem(self) -> str | None:
        """Why it can be neither finished nor undone here, if so."""
        if self.is_from_elsewhere and not self.committed:
            return f"only {self.about.get('host')}, where it ran, knows whether it succeeded"
        if problem := next(filter(None, (half.problem for half in self.halves)), None):
            return problem
        if self.about.get("action") == "uninstall" and not (self.unfinished or self.recipe):
            return f"{folders.tilde(self.halves[0].folder / 'about.json')} is damaged"
        return None

    @property
    def recipe(self) -> Recipe | None:
        """An uninstall is undone by building this again."""
        about = self.halves[0].folder / "about.json"
        return files.read_record(about, FORMAT, lambda data: Recipe.from_json(data["recipe"]))

    @property
    def obstacle(self) -> str | None:
        """Why it waits for the user, if so."""
        return self.problem or ("a change could not be rolled back" if self.stuck else None)

    @property
    def is_from_elsewhere(self) -> bool:
        """In a shared home: whether it changed the system of another host."""
        elsewhere = self.about.get("host") != os.uname().nodename and self.system is None
        return elsewhere and self.user is not None and (self.user.folder / "system").exists()


def all_runs() -> list[Run]:
    """The newest first, unfinished ones included."""
    mine = {journal.id: journal for journal in journals_in(user_journals())}
    system = {journal.id: journal for journal in journals_in(SYSTEM_JOURNALS)}
    for id in mine.keys() & system.keys():
        if (original := mine[id].copied_from) and os.path.exists(original):
            del system[id]  # in a copied home, root's half is the original's
    return [Run(id, mine.get(id), system.get(id)) for id in sorted({*mine, *system}, reverse=True)]


def finished_runs() -> list[Run]:
    return [run for run in all_runs() if not (run.unfinished or run.is_from_elsewhere)]
