"""Takes whole commands out of shell text, so that what is left is still a valid script."""

import re
from bisect import bisect_right
from collections.abc import Callable, Container
from itertools import accumulate

from gpusetup.purge.shell.values import Cut
from gpusetup.purge.shell.words import CHAINS, ENDS, Token

_NEEDS_A_COMMAND = (*CHAINS, "if", "elif", "while", "until", "!")
_OPENS_A_BODY = ("then", "else", "do", "{", "(")
_BEGINS_A_COMMAND = ("", "if", "while", "until", "{", "(", "!")
_REST_OF_LINE = re.compile(r"[ \t\r]*(#[^\n]*)?(\n|\Z)")
_SPACES = re.compile(r"[ \t]*")


def command_cuts(
    text: str, tokens: list[Token], dropped: set[int], needed: Container[int] = ()
) -> list[Cut]:
    """`dropped` are positions in `tokens`. Where a command must stand or is `needed`, `:` does."""
    spans: list[list[int]] = []
    cuts: list[Cut] = []
    before = ""
    for number, token in enumerate(tokens):
        if number not in dropped:
            before = before if token.sign in ENDS else token.sign
            continue
        later = (tokens[n].sign for n in range(number + 1, len(tokens)))
        after = next((sign for sign in later if sign not in ENDS), "")
        only_one = before in _OPENS_A_BODY and after not in _BEGINS_A_COMMAND
        if before in _NEEDS_A_COMMAND or after in (*CHAINS, "&") or only_one or number in needed:
            cuts.append((token.start, token.end, ":"))
            before = ""
            continue
        end = token.end
        if number + 1 < len(tokens) and tokens[number + 1].sign == ";":
            end = _SPACES.match(text, tokens[number + 1].end).end()  # type: ignore[union-attr]
        if spans and spans[-1][1] == token.start:
            spans[-1][1] = end
        else:
            previous = tokens[number - 1] if number and tokens[number - 1].sign == ";" else token
            spans.append([token.start, end, previous.start])
    return cuts + [_widened(text, *span) for span in spans]


def _widened(text: str, start: int, end: int, semicolon: int) -> Cut:
    """A command takes along its line if it had one to itself, or else the `;` before it."""
    line = text.rfind("\n", 0, start) + 1
    line += text.startswith("\ufeff", line)
    rest = _REST_OF_LINE.match(text, end)
    if rest and not text[line:start].strip() and not text.endswith("\\\n", 0, line):
        return line, rest.end(), ""
    return (semicolon if rest and not rest[1] else start), end, ""


def cut(text: str, cuts: list[Cut]) -> str:
    pieces, position = [], 0
    for start, end, replacement in sorted(cuts):
        pieces += [text[position:start], replacement]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def line_finder(text: str, cuts: list[Cut]) -> Callable[[int], int]:
    """For a place in `text` that stays: its line, from 1, once the cuts are made."""
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
    ends, lost = [0], [0]
    for start, end, _ in sorted(cuts):
        lost.append(text.count("\n", max(start, ends[-1]), end))
        ends.append(max(ends[-1], end))
    totals = list(accumulate(lost))
    return lambda place: bisect_right(line_starts, place) - totals[bisect_right(ends, place) - 1]
