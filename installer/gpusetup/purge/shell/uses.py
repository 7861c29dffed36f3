"""Which variables a piece of shell text reads or may set, and how it depends on them."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise

from gpusetup.purge.shell.values import Entry, never_empty, variable_in


class Use(Enum):
    ENTRY = auto()  # /a:$X, where an empty X gives an empty entry
    GUARDED = auto()  # /a${X:+:$X}, where it gives none
    POSITION = auto()  # $X/bin or ${X%%:*}, where it matters which entry is the first or last
    OTHER = auto()  # a test, a default, an argument


# A bare name counts too, for `[[ -v X ]]`, `set -q X` and `printenv X`.
_READ = re.compile(r"\$\{?([A-Za-z_]\w*)|(?<![\w/.-])([A-Za-z_]\w*)\b(?!=)")
_SET = re.compile(r"(?<![\w/.$#?+!{-])([A-Za-z_]\w*)")
_SET_BY_DEFAULT = re.compile(r"\$\{(\w+):?=")
_BY_POSITION = re.compile(r"\$\{(\w+)(?:##?\*:|%%?:\*|:\d)|\b(\w+) ?\[-?\d")
_TIED = {"path": "PATH", "manpath": "MANPATH"}  # zsh's and csh's arrays


def uses_in_text(text: str) -> Iterator[tuple[str, Use]]:
    for pattern, use in ((_READ, Use.OTHER), (_BY_POSITION, Use.POSITION)):
        for found in pattern.finditer(text):
            yield from ((name, use) for name in with_tied(found[1] or found[2]))


def uses_in_entries(entries: list[Entry]) -> Iterator[tuple[str, Use]]:
    """Those of a value. One that may be empty hands on that a variable in it has become so."""
    filled = never_empty(entries)
    for entry in entries:
        if entry.variable:
            use = Use.GUARDED if entry.colon else Use.ENTRY
            yield entry.variable, use if filled else Use.OTHER
            continue
        yield from uses_in_text(" ".join(piece.text for piece in entry.content))
        for left, right in pairwise(entry.content):
            names = variable_in(left), variable_in(right)
            edges = left.text[-1], right.text[0]
            if all(n or re.match(r"[\w/.~[]", e) for n, e in zip(names, edges, strict=True)):
                yield from ((name, Use.POSITION) for name in names if name)


def names_set_in(text: str) -> set[str]:
    """Any name without a `$` may be set by a command that is not understood, such as `read X`."""
    return set(_SET.findall(text)) | names_set_by_default(text)


def names_set_by_default(text: str) -> set[str]:
    return set(_SET_BY_DEFAULT.findall(text))


def with_tied(name: str) -> list[str]:
    return [name, _TIED[name]] if name in _TIED else [name]
