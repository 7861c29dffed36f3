"""Changes to files, folders and links."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gpusetup.base import files, folders, moving
from gpusetup.base.programs import run_program
from gpusetup.transaction.changes import Backup, Change, Reverting
from gpusetup.transaction.disposal import Disposal


@dataclass(frozen=True)
class MadeFolder(Change):
    path: str

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def revert(self, reverting: Reverting) -> None:
        files.remove_if_empty(Path(self.path))


@dataclass(frozen=True)
class Created(Change):
    """A file, link or tree where there was nothing."""

    path: str

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def describe_revert(self) -> str:
        return f"remove {folders.tilde(self.path)}" if os.path.isdir(self.path) else ""

    def revert(self, reverting: Reverting) -> None:
        files.remove_draft(Path(self.path))
        reverting.disposal.remove(Path(self.path))


@dataclass(frozen=True)
class MovedAside(Change):
    path: str
    backup: str
    discard: bool = False  # the backup is disposed of once the run is committed

    stored_as: ClassVar = {"backup": "held"}

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def backups(self) -> list[Backup]:
        return [Backup(Path(self.backup), Path(self.path))]

    def describe_revert(self) -> str:
        return "" if self.discard else f"restore {folders.tilde(self.path)}"

    def revert(self, reverting: Reverting) -> None:
        path, backup = Path(self.path), Path(self.backup)
        if moving.is_half_moved(backup):
            reverting.disposal.remove(path, copies=[backup])
        elif self.discard and os.path.lexists(backup):
            reverting.disposal.remove(path)  # the rest of a rollback needs the old one in place
        if not moving.move_back(path, backup):
            place = reverting.disposal.keep(backup, path)
            reverting.notes.append(
                f"Kept the new {folders.tilde(path)}. The old one is in {folders.tilde(place)}."
            )

    def clean_up(self, disposal: Disposal) -> None:
        if self.discard:
            disposal.remove(Path(self.backup), Path(self.path))


@dataclass(frozen=True)
class Rewritten(Change):
    """A file whose earlier content is in `backup`."""

    path: str
    backup: str
    mtime_ns: int

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def backups(self) -> list[Backup]:
        return [Backup(Path(self.backup), Path(self.path))]

    def describe_revert(self) -> str:
        own = self.path.startswith((str(folders.SYSTEM_RECORDS), str(folders.data())))
        return "" if own else f"restore {folders.tilde(self.path)}"

    def revert(self, reverting: Reverting) -> None:
        path, before = Path(self.path), Path(self.backup).read_bytes()
        files.remove_draft(path)
        if path.is_file() and path.read_bytes() == before:
            if path.stat().st_mtime_ns != self.mtime_ns:  # a list of files goes by it
                os.utime(path, ns=(self.mtime_ns, self.mtime_ns))
            return
        gone = not path.exists()
        if not path.parent.is_dir() or (
            reverting.committed_at and (gone or reverting.changed_since(path))
        ):
            reverting.notes.append(f"Kept {folders.tilde(path)} as it is: it has changed since.")
            return
        reverting.disposal.before_replacing(path)
        files.write_atomically(path, before)
        os.utime(path, ns=(self.mtime_ns, self.mtime_ns))


@dataclass(frozen=True)
class Relinked(Change):
    """Symbolic links: for each path its target before and after, or None where there is none."""

    links: dict[str, list[str | None]]

    def touches(self) -> list[Path]:
        return list(map(Path, self.links))

    def revert(self, reverting: Reverting) -> None:
        for name, (before, after) in self.links.items():
            path, now = Path(name), files.link_target(name)
            files.remove_draft(path)
            if now == before or not path.parent.is_dir():
                continue
            taken = now is None and os.path.lexists(path)
            if taken or (reverting.committed_at and now != after):
                reverting.notes.append(f"Kept {folders.tilde(path)}: it has changed since.")
                continue
            if now != after:
                reverting.disposal.before_replacing(path)
            if before is None:
                path.unlink()
            else:
                files.link_atomically(path, before)


@dataclass(frozen=True)
class DroppedLink(Change):
    """A link that goes at the end of the run. Until then, it shows where the run was at work."""

    path: str
    target: str

    def revert(self, reverting: Reverting) -> None:
        """Nothing happens before the end."""

    def clean_up(self, disposal: Disposal) -> None:
        if files.link_target(self.path) == self.target and not os.path.lexists(self.target):
            os.unlink(self.path)


@dataclass(frozen=True)
class Scratch(Change):
    """A working folder that goes however the run ends."""

    path: str

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def revert(self, reverting: Reverting) -> None:
        self.clean_up(reverting.disposal)

    def clean_up(self, disposal: Disposal) -> None:
        files.remove(Path(self.path))


@dataclass(frozen=True)
class EmptiedFolder(Change):
    """A folder that goes at the end of the run, if nothing is left in it."""

    path: str

    def revert(self, reverting: Reverting) -> None:
        """Nothing happens before the end, and what is restored brings its folders back."""

    def clean_up(self, disposal: Disposal) -> None:
        files.remove_if_empty(Path(self.path))


@dataclass(frozen=True)
class LoaderCache(Change):
    """Recorded before libraries come or go, and so reverted after they are back."""

    follows_up: ClassVar = True

    def revert(self, reverting: Reverting) -> None:
        self.clean_up(reverting.disposal)

    def clean_up(self, disposal: Disposal) -> None:
        run_program(["ldconfig"], check=False)
