"""One file of shell text, as commands that set and read variables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from gpusetup.purge.shell.assignments import DECLARERS, NAME, Assignment, assignments_in, assigns
from gpusetup.purge.shell.blocks import Nesting, Position
from gpusetup.purge.shell.uses import Use, names_set_by_default, names_set_in, uses_in_text
from gpusetup.purge.shell.words import Token, Word, tokens_of

_OUR_BLOCK = re.compile(r"(?ms)^# >>> gpusetup >>>.*?^# <<< gpusetup <<<")
_PREFIXES = ("builtin", "command", "and", "or", "not", "time")
_UNSETS = re.compile(r"(?:unset(?: -v)?|unsetenv|set -e[gU]?|set --erase)((?: \w+)+)")


@dataclass(frozen=True, eq=False)
class Command:
    words: list[Word]
    position: Position
    assignments: list[Assignment]
    ours: bool  # in the block that `gpusetup use` writes

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def called(self) -> list[Word]:
        """The words from the name of what it runs."""
        for number, word in enumerate(self.words):
            if word.text not in _PREFIXES and not assigns(word):
                return self.words[number:]
        return []

    @cached_property
    def program(self) -> str:
        return self.called[0].text.lstrip("\\") if self.called else ""

    @cached_property
    def unsets(self) -> list[str]:
        return found[1].split() if (found := _UNSETS.fullmatch(self.text)) else []

    @cached_property
    def exports(self) -> list[Word]:
        """The names in `export A B`."""
        if self.words[0].text != "export" or any(w.text.startswith("-") for w in self.words):
            return []
        return [word for word in self.words[1:] if NAME.fullmatch(word.text)]

    @cached_property
    def other_uses(self) -> list[tuple[str, Use]]:
        """Those outside its assignments."""
        return list(dict.fromkeys(uses_in_text(self._other_text(self.words))))

    @cached_property
    def may_set(self) -> set[str]:
        """The variables that it may set in a way that is not understood."""
        if self.program in ("alias", "echo", "[", "[[", "test") or self.text.startswith("set -q"):
            return names_set_by_default(self.text)
        words = self.called or self.words
        return names_set_in(self._other_text(words)) | names_set_by_default(self.text)

    def _other_text(self, words: list[Word]) -> str:
        known = {*self.exports, *(word for each in self.assignments for word in each.words)}
        rest = (w.text for w in words if w not in known and w.text not in DECLARERS)
        return "" if self.unsets else " ".join(rest)


class Syntax:
    def __init__(self, text: str) -> None:
        self.tokens = tokens_of(text)
        self.nesting = Nesting(self.tokens)
        ours = [range(*block.span()) for block in _OUR_BLOCK.finditer(text)]
        self.commands: dict[int, Command] = {}
        for number, position in self.nesting.positions.items():
            token, following = self.tokens[number], self.tokens[number + 1 : number + 2]
            goes_on = following and following[0].sign == "("  # as in fish's `set A /a (pwd)`
            found = [] if goes_on else assignments_in(token.words, bool(position.function))
            is_ours = any(token.start in block for block in ours)
            self.commands[number] = Command(token.words, position, found, is_ours)
        self.unparsed = "\n".join(_unparsed(text, self.tokens))


@lru_cache(maxsize=256)
def syntax_of(name: str, text: str) -> Syntax:
    """A purge goes through each file several times. Two with the same text get one each."""
    return Syntax(text)


def text_of(content: bytes) -> str:
    """Every byte survives the way back."""
    return content.decode("utf-8", "surrogateescape")


def _unparsed(text: str, tokens: list[Token]) -> Iterator[str]:
    """Here-documents, and all after a quote that seems never to be closed."""
    ends, starts = [0, *(t.end for t in tokens)], [*(t.start for t in tokens), len(text)]
    for end, start in zip(ends, starts, strict=True):
        if (gap := text[end:start].strip(" \t\r\ufeff")) and (gap[0] != "#" or "\n" in gap):
            yield gap


@dataclass(frozen=True, eq=False)
class Script:
    """A file, and what is known of when it runs."""

    name: str
    text: str
    # For the word after each `source`, the names of the scripts that it stands for.
    sources: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    shell: str = ""  # the only one that reads it; none for a login's, whose values all inherit
    editable: bool = True
    spared: frozenset[int] = frozenset()  # lines that stay in any case
    system: bool = False  # it runs before the user's own
    only_sourced: bool = False
    packaged: bool = False  # what it runs in turn is taken not to use CUDA's variables
    unread: bool = False
    inherits: bool = True  # False for /etc/environment, before which nothing is set

    @cached_property
    def syntax(self) -> Syntax:
        return syntax_of(self.name, self.text)

    @property
    def commands(self) -> Mapping[int, Command]:
        return self.syntax.commands
