"""A change is the journal's note of how to revert one action.

It is written before the action, so `revert` must cope with an action that never happened or
stopped half way, and with being stopped and run again itself.
"""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from gpusetup.base.errors import Failure
from gpusetup.transaction.disposal import Disposal
from gpusetup.transaction.kinds import KINDS

_NAMES = {f"gpusetup.{place}": name for name, place in KINDS.items()}


@dataclass
class Reverting:
    """What a change needs to know while it is reverted."""

    committed_at: float | None  # when the run finished; None while an unfinished one is rolled back
    keep_in: Path  # a place for the user's files where they cannot stay
    notes: list[str] = field(default_factory=list)

    @cached_property
    def disposal(self) -> Disposal:
        """Whatever a change deletes or overwrites goes through this."""
        return Disposal(self.keep_in)

    def changed_since(self, path: Path) -> bool:
        """It may decide that a file stays where it is, but never that one is deleted."""
        return self.committed_at is not None and path.lstat().st_mtime > self.committed_at


@dataclass(frozen=True)
class Backup:
    path: Path
    # Where it was, if it may be the only copy of something of the user's.
    origin: Path | None = None


@dataclass(frozen=True)
class Change(ABC):
    """Fields are plain JSON values. Each subclass needs a name in `kinds.KINDS`."""

    # The key in the journal of each field that is called otherwise there.
    stored_as: ClassVar[dict[str, str]] = {}
    # Whether its revert follows up on those of later changes, and so is due again after theirs.
    follows_up: ClassVar[bool] = False

    @abstractmethod
    def revert(self, reverting: Reverting) -> None: ...

    def describe_revert(self) -> str:
        """One line for the confirmation of `undo`; empty for what is not worth a line."""
        return ""

    def prepare_revert(self) -> None:  # noqa: B027
        """Fetches or checks what `revert` needs, before `undo` changes anything."""

    def clean_up(self, disposal: Disposal) -> None:  # noqa: B027
        """Runs once the whole run is committed, and again after a crash."""

    def touches(self) -> list[Path]:
        """An earlier change to one of these waits until this one is reverted."""
        return []

    def backups(self) -> list[Backup]:
        """What it keeps in the journal, the innermost first. They go when it does."""
        return []

    def to_json(self) -> dict[str, Any]:
        kind = _NAMES[f"{type(self).__module__}:{type(self).__name__}"]
        values = {self.stored_as.get(name, name): value for name, value in asdict(self).items()}
        return {"kind": kind, **values}


def change_from_json(data: dict[str, Any]) -> Change:
    values = dict(data)
    if (name := values.pop("kind")) not in KINDS:
        raise Failure(f"A journal has a change that only a newer gpusetup knows, {name}")
    kind: type[Change] = pkgutil.resolve_name(f"gpusetup.{KINDS[name]}")
    fields = {key: name for name, key in kind.stored_as.items()}
    return kind(**{fields.get(key, key): value for key, value in values.items()})
