"""The changes that only a purge makes."""

import difflib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from gpusetup.base import files, folders
from gpusetup.base.errors import Failure
from gpusetup.base.programs import run_program
from gpusetup.purge.facts import Group
from gpusetup.purge.plan import Edit
from gpusetup.purge.reading.alternatives import read_group
from gpusetup.transaction.changes import Backup, Change, Reverting
from gpusetup.transaction.journal import Journal


def apply_edit(journal: Journal, edit: Edit) -> None:
    if edit.path.read_bytes() != edit.before:
        raise Failure(f"{folders.tilde(edit.path)} has just changed.", "Run the command again.")
    backup = journal.new_backup_path(edit.path.name)
    backup.mkdir()
    files.write_atomically(backup / "before", edit.before)
    files.write_atomically(backup / "after", edit.after)
    journal.record(EditedLines(str(edit.path), str(backup), edit.path.stat().st_mtime_ns))
    files.write_atomically(edit.path, edit.after)


@dataclass(frozen=True)
class EditedLines(Change):
    """Some lines of a file that its owner goes on editing."""

    path: str
    backup: str
    mtime_ns: int

    stored_as: ClassVar = {"backup": "held"}

    def touches(self) -> list[Path]:
        return [Path(self.path)]

    def backups(self) -> list[Backup]:
        return [Backup(Path(self.backup))]

    def describe_revert(self) -> str:
        return f"restore CUDA's lines in {folders.tilde(self.path)}"

    def revert(self, reverting: Reverting) -> None:
        path, name = Path(self.path), folders.tilde(self.path)
        before, after = (Path(self.backup, side).read_bytes() for side in ("before", "after"))
        files.remove_draft(path)
        now = path.read_bytes() if path.is_file() and not path.is_symlink() else None
        if now == after:
            files.write_atomically(path, before)
        if now in (before, after):
            os.utime(path, ns=(self.mtime_ns, self.mtime_ns))
        elif now is not None and (merged := _merged(before, after, now)) is not None:
            files.write_atomically(path, merged)
            reverting.notes.append(f"Kept what was changed in {name} since, beside CUDA's lines.")
        else:
            Path(self.backup, "before").chmod(0o600)
            copy = reverting.disposal.keep_copy(Path(self.backup, "before"), path)
            reverting.notes.append(
                f"Kept {name} as it is: it has changed since. "
                f"The old one is in {folders.tilde(copy)}."
            )


def _merged(before: bytes, after: bytes, now: bytes) -> bytes | None:
    """`now` with the edit reverted, or None where a later one touched the same lines."""
    old, base, result = (text.splitlines(keepends=True) for text in (before, after, now))
    same = difflib.SequenceMatcher(None, base, result, autojunk=False).get_matching_blocks()
    place = {a + n: b + n for a, b, size in same for n in range(size)} | {-1: -1}
    edits = difflib.SequenceMatcher(None, base, old, autojunk=False).get_opcodes()
    for kind, start, end, old_start, old_end in reversed(edits):
        lines = old[old_start:old_end]
        back_already = all(result.count(line) >= old.count(line) for line in lines)
        if kind == "equal" or back_already:
            continue
        if start < end:
            first = place.get(start, -1)
            if first < 0 or result[first : first + end - start] != base[start:end]:
                return None
        elif start - 1 in place or start in place:
            first = place[start - 1] + 1 if start - 1 in place else place[start]
        else:
            return None
        if first + end - start < len(result) and not lines[-1].endswith(b"\n"):
            lines[-1] += b"\n"
        result[first : first + end - start] = lines
    return b"".join(result)


@dataclass(frozen=True)
class Alternatives(Change):
    """A group as it was. It is recorded first, and so restored once its choices are back."""

    group: dict[str, Any]

    follows_up: ClassVar = True

    def revert(self, reverting: Reverting) -> None:
        before = Group(**self.group)
        now = read_group(before.name)
        for path, rest in before.choices.items():
            if os.path.exists(path) and not (now and path in now.choices):
                update_alternatives("--install", before.link, before.name, path, *rest)
        chosen_since = now and now.manual and reverting.committed_at
        if before.manual and os.path.exists(before.manual) and not chosen_since:
            update_alternatives("--set", before.name, before.manual)


def update_alternatives(*arguments: str) -> None:
    run_program(["update-alternatives", *arguments])
