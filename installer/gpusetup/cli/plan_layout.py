"""Fits a plan into one screen, by leaving out what matters least."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from gpusetup.cli.wrapping import unstyled, wrapped

ROWS, COLUMNS = 24, 80
_QUESTION = 2  # rows: an empty one, and "Go ahead?"
_MORE = "--verbose shows the rest."


class Need(IntEnum):
    """What is lower goes first."""

    SPACING = auto()
    HOUSEKEEPING = auto()  # this too goes without a word
    PROOF = auto()
    EVIDENCE = auto()
    NOTE = auto()
    ALWAYS = auto()


class Line(NamedTuple):
    text: str  # safe to print
    need: Need = Need.ALWAYS
    indent: int = 0  # of the rows after its first
    is_verbatim: bool = False  # a command or a diff, which only the terminal may break
    label: str = ""  # its beginning once more, in colour

    def rows(self, columns: int) -> list[str]:
        return [self.text] if self.is_verbatim else wrapped(self.text, columns, self.indent)

    def height(self) -> int:
        return sum(max(-(-len(row) // COLUMNS), 1) for row in self.rows(COLUMNS))


def fits(lines: Sequence[Line]) -> bool:
    return sum(line.height() for line in lines) <= ROWS - _QUESTION


def abridged(lines: list[Line]) -> list[Line]:
    """Where a purge or root's commands overflow the screen anyway, nothing is left out."""
    essentials = [line for line in lines if line.need == Need.ALWAYS]
    if any(line.is_verbatim for line in lines) and not fits([*essentials, Line(_MORE)]):
        return lines
    kept, more = dict(enumerate(lines)), list[Line]()
    for number in sorted(kept, key=lambda n: (lines[n].need, -n)):
        if fits([*kept.values(), *more]) or lines[number].need == Need.ALWAYS:
            break
        if kept.pop(number).need > Need.HOUSEKEEPING:
            more = [Line(_MORE)]
    return [*kept.values(), *more]


def rendered(lines: Sequence[Line], columns: int | None) -> str:
    """Without `columns` no line is broken, so that a log can be searched."""
    texts = []
    for line in lines:
        text = "\n".join(line.rows(columns)) if columns else line.text
        plain = unstyled(line.label)
        texts.append(line.label + text[len(plain) :] if text.startswith(plain) else text)
    return "\n".join(texts)
