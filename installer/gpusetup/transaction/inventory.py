"""Names what is not gpusetup's among the backups, before `clean` destroys it."""

import os
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.host.foreign_files import foreign_files
from gpusetup.transaction.changes import Backup
from gpusetup.transaction.ending import users_files
from gpusetup.transaction.stored_journal import StoredJournal

_MOST_NAMES = 30  # for one run's backups; beyond that, folders stand for what is in them


def not_ours_in(journal: StoredJournal) -> list[str]:
    """By the paths that they had."""
    names: list[str] = []
    spoken_for: set[Path] = set()
    for line in [] if journal.problem else journal.lines.read():
        backups = line.change.backups()
        spoken_for.update(backup.path for backup in backups)
        if line.step == "purge":
            names += [name for backup in backups for name in _purged(backup)]
        else:
            found = users_files(journal, backups)
            names += [str(path) for _, paths in found for path in paths]
    others = [journal.held / name for name in _names_in(journal.held)]
    return names + [str(p) for other in others if other not in spoken_for for p in outline(other)]


def _purged(backup: Backup) -> list[str]:
    origin = backup.origin
    if not origin or origin.is_relative_to(folders.SYSTEM_RECORDS):
        return []
    inside = foreign_files(backup.path) if files.is_real_folder(backup.path) else {}
    return [str(origin), *(f"{origin / name} ({why})" for name, why in inside.items())]


def outline(top: Path) -> list[Path]:
    """Opens folders, the outermost first, while the list stays short."""
    waiting = [top]
    done: list[Path] = []
    while waiting:
        path = waiting.pop(0)
        names = _names_in(path)
        if names and ".git" not in names and len([*done, *waiting, *names]) <= _MOST_NAMES:
            waiting += [path / name for name in names]
        elif names or not files.is_real_folder(path) or not os.access(path, os.R_OK):
            done.append(path)
    return sorted(done)


def _names_in(folder: Path) -> list[str]:
    readable = files.is_real_folder(folder) and os.access(folder, os.R_OK | os.X_OK)
    return sorted(os.listdir(folder)) if readable else []
