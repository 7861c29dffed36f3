"""The one way in which a run takes a file away.

A file is deleted or overwritten only if a record shows that gpusetup can make it again. Any other
is moved to the backups, `kept/RUN/ITS/OLD/PATH`, where it stays until `clean`.
"""

import itertools
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gpusetup.base import files, folders, moving
from gpusetup.base.units import listed
from gpusetup.records.manifest import MANIFEST
from gpusetup.records.own_files import OwnFiles, Sorting


class Disposal:
    def __init__(self, keep_in: Path) -> None:
        self.keep_in = keep_in
        self.own = OwnFiles()
        # Trees that need no record: this process is still building them, or was told to destroy.
        self.doomed: set[Path] = set()
        self.notes_on_other_runs: list[str] = []
        self._kept: list[Path] = []  # as they were called

    def remove(self, path: Path, origin: Path | None = None, copies: Sequence[Path] = ()) -> None:
        """`origin` is where it was, if it is a backup. What is the same in `copies` may go too."""
        if path in self.doomed:
            files.remove(path)
        if not os.path.lexists(path):
            return
        sorting = self.delete_own(path, origin, copies)
        # It goes by what is left, which a running program may have added to just now.
        if os.path.lexists(path):
            self.keep(path, origin, sorting.outline)

    def delete_own(
        self, path: Path, origin: Path | None = None, copies: Sequence[Path] = ()
    ) -> Sorting:
        """Leaves the user's files where they are."""
        is_tree = files.is_real_folder(path)
        if is_tree:
            files.refuse_mounts(path)
        sorting = self.own.sort_out(path, origin, copies)
        if is_tree:
            _delete_within(path, sorting)
        elif sorting.ours:
            path.unlink()
        return sorting

    def keep(self, path: Path, origin: Path | None = None, outline: Sequence[str] = ()) -> Path:
        """Moves it to the backups, whosever it is."""
        origin = origin or path
        place = _merge(path, self._make_place(origin))
        self._kept += [origin / name for name in outline or [""]]
        return place

    def keep_copy(self, path: Path, origin: Path | None = None) -> Path:
        origin = origin or path
        place = _unused(self._make_place(origin))
        moving.duplicate(path, place)
        self._kept.append(origin)
        return place

    def before_replacing(self, path: Path) -> None:
        """For a file or link that is about to be replaced in one step."""
        if files.is_real_folder(path):
            self.remove(path)
        elif self.own.sort_out(path).theirs:
            self.keep_copy(path)

    def place_of(self, origin: Path) -> Path:
        return self.keep_in / origin.relative_to("/")

    @property
    def notes(self) -> list[str]:
        if self._kept:
            common = Path(os.path.commonpath([path.parent for path in self._kept]))
            names = (path.relative_to(common) for path in self._kept)
            return [backup_note(names, self.place_of(common)), *self.notes_on_other_runs]
        # A run that was killed may have moved some there, and never said so.
        earlier = [backup_note([], self.keep_in)] if os.path.isdir(self.keep_in) else []
        return [*earlier, *self.notes_on_other_runs]

    def _make_place(self, origin: Path) -> Path:
        # Root's hold files of several users, from folders that all could enter.
        mode = 0o755 if self.keep_in.is_relative_to(folders.SYSTEM_RECORDS) else 0o700
        self.keep_in.mkdir(mode, parents=True, exist_ok=True)
        place = self.keep_in
        for name in origin.relative_to("/").parent.parts:
            place = place / name
            if not files.is_real_folder(place):
                (place := _unused(place)).mkdir()
        return place / origin.name


def backup_note(names: Iterable[str | Path], place: Path) -> str:
    such_as = f" ({text})" if (text := listed(sorted(names))) else ""
    where = folders.tilde(place)
    return f"Backed up what gpusetup cannot make again{such_as} in {where}, until `clean`."


def _delete_within(tree: Path, sorting: Sorting) -> None:
    """By open folders, so that no link that is put in meanwhile can lead it astray."""
    ours, theirs = set(sorting.ours), set(sorting.theirs)
    for folder, children, names, descriptor in os.fwalk(tree, topdown=False):
        prefix = f"{folder}/"[len(str(tree)) + 1 :]
        going = [name for name in (*children, *names) if prefix + name in ours]
        facts = os.fstat(descriptor)
        if is_read_only := facts.st_uid == os.geteuid() and not facts.st_mode & 0o200:
            os.fchmod(descriptor, facts.st_mode | 0o200)
        # A list goes after what it proves, in case of a crash.
        for name in sorted(going, key=lambda name: name == MANIFEST):
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=descriptor)
        for name in (name for name in children if prefix + name not in theirs):
            with suppress(OSError):  # it is not empty
                os.rmdir(name, dir_fd=descriptor)
        if is_read_only:
            os.fchmod(descriptor, facts.st_mode)
    files.remove_if_empty(tree)


def _merge(source: Path, target: Path) -> Path:
    if not (files.is_real_folder(source) and files.is_real_folder(target)):
        moving.move_aside(source, target := _unused(target))
        return target
    for name in os.listdir(source):
        _merge(source / name, target / name)
    target.chmod(source.stat().st_mode | 0o700)
    source.rmdir()
    return target


def _unused(path: Path) -> Path:
    numbered = (path.with_name(f"{path.name[:200]}.~{n}~") for n in itertools.count(1))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))
