"""Takes entries out of a value such as PATH's, and leaves the rest as it was written."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from gpusetup.purge.shell.words import Piece

Cut = tuple[int, int, str]  # start, end, and what takes that place

# ${PATH:+:$PATH} and ${PATH:+$PATH:} bring a colon of their own.
_GUARDED = re.compile(r'\$\{(\w+):\+"?(:?)"?\$(?:\1|\{\1\})"?(:?)"?\}')
_REFERENCE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-)?\}")
_GUARDS = {"before": "${V:+:${V}}", "after": "${V:+${V}:}"}


@dataclass(frozen=True)
class Entry:
    pieces: list[Piece]
    colon: str = ""  # for a guarded variable: whether it brings one "before" or "after" itself

    @property
    def content(self) -> list[Piece]:
        return [piece for piece in self.pieces if piece.kind not in ("quote", "join")]

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.content)

    @property
    def variable(self) -> str | None:
        """Its name, where the entry is one variable and nothing else."""
        return variable_in(self.content[0]) if len(self.content) == 1 else None


@dataclass(frozen=True)
class _Field:
    """What stands between two colons: one entry, maybe an empty one, and guarded variables."""

    colon: Piece | None  # the one before it
    entry: Entry
    entries: list[Entry]


def variable_in(piece: Piece) -> str | None:
    if piece.kind != "expansion":
        return None
    if found := _REFERENCE.fullmatch(piece.text):
        return found[1] or found[2]
    found = _GUARDED.fullmatch(piece.text)
    return found[1] if found and not (found[2] and found[3]) else None


def entries_of(value: list[Piece]) -> list[Entry]:
    return [entry for field in _fields(value) for entry in field.entries]


def never_empty(entries: list[Entry]) -> bool:
    """Whether the value has some text or a colon, whatever the variables in it hold."""
    plain = [entry for entry in entries if not entry.colon]
    return len(plain) > 1 or any(p.kind == "text" for entry in plain for p in entry.content)


def without(name: str, value: list[Piece], goes: Callable[[Entry], bool]) -> list[Cut] | None:
    """The cuts that take entries out of `name`'s value; None if nothing of worth would be left.

    There are none where the rest cannot be written so that it keeps its meaning.
    """
    fields = _fields(value)
    verdicts = [goes(field.entry) for field in fields]
    if not any(verdicts):
        return []
    going = {id(field.entry) for field, gone in zip(fields, verdicts, strict=True) if gone}
    rest = [entry for field in fields for entry in field.entries if id(entry) not in going]
    if not rest or (len(rest) == 1 and (rest[0].variable == name or not rest[0].content)):
        return None
    if all(verdicts) or _meet_badly(fields, verdicts):
        return []
    cuts: list[Cut] = []
    first = verdicts.index(False)
    for number, (field, gone) in enumerate(zip(fields, verdicts, strict=True)):
        if field.colon and (gone or number == first):
            cuts.append((field.colon.start, field.colon.end, ""))
        if not gone:
            continue
        cuts += [(piece.start, piece.end, "") for piece in _removable(field)]
        side = "after" if number < first else "before"
        for entry in field.entries:
            if entry.colon not in ("", side):
                guard = _GUARDS[side].replace("V", entry.variable or "")
                cuts.append((entry.pieces[0].start, entry.pieces[0].end, guard))
    return cuts


def _fields(value: list[Piece]) -> list[_Field]:
    groups: list[tuple[Piece | None, list[Piece]]] = [(None, [])]
    for piece in value:
        if piece.kind == "colon":
            groups.append((piece, []))
        else:
            groups[-1][1].append(piece)
    return [_field(colon, pieces) for colon, pieces in groups]


def _field(colon: Piece | None, pieces: list[Piece]) -> _Field:
    sides = [_side(piece) for piece in Entry(pieces).content]
    if sides != sorted(sides, key=("after", "", "before").index):
        return _Field(colon, whole := Entry(pieces), [whole])  # a guard within an entry
    entry = Entry([piece for piece in pieces if not _side(piece)])
    after, before = ([Entry([p], s) for p in pieces if _side(p) == s] for s in ("after", "before"))
    return _Field(colon, entry, [*after, entry, *before])


def _side(piece: Piece) -> str:
    found = _GUARDED.fullmatch(piece.text) if variable_in(piece) else None
    return "" if not found else "before" if found[2] else "after" if found[3] else ""


def _meet_badly(fields: list[_Field], verdicts: list[bool]) -> bool:
    """`~` is not expanded next to a guard, and zsh reads `$A:lib` as `$A` with the modifier `l`."""
    previous, guard, gap = "", False, False
    for field, gone in zip(fields, verdicts, strict=True):
        text = field.entry.text
        if gone:
            guard, gap = guard or len(field.entries) > 1, True
            if guard and re.fullmatch(r"~[^/]*", previous):
                return True
            continue
        if guard and not previous and text.startswith("~"):
            return True
        if gap and text[:1].isalpha() and re.search(r"\$\w+$", previous):
            return True
        previous, guard, gap = text, False, False
    return False


def _removable(field: _Field) -> list[Piece]:
    """A quote that is closed elsewhere has to stay, and so do those around a guard."""
    quotes = [piece.text for piece in field.entry.pieces if piece.kind == "quote"]
    paired = len(set(quotes)) == 1 and len(quotes) % 2 == 0 and len(field.entries) == 1
    return [piece for piece in field.entry.pieces if paired or piece.kind != "quote"]
