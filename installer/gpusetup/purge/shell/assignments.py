"""The commands that give a variable a value in a way that is understood, and so can be edited."""

import re
from dataclasses import dataclass
from functools import cached_property

from gpusetup.purge.shell.values import Entry, entries_of, variable_in
from gpusetup.purge.shell.words import Piece, Word

DECLARERS = ("export", "declare", "typeset")
NAME = re.compile(r"[A-Za-z_]\w*")

_FISH_OPTION = re.compile(r"-[gxUap]+|--(global|export|universal|append|prepend|path)")
_FISH_EXTENDS = re.compile(r"-[gxU]*[ap]\w*|--append|--prepend")
_FISH_EXPORTS = re.compile(r"-[gUap]*x\w*|--export")


@dataclass(frozen=True, eq=False)
class Assignment:
    name: str
    words: list[Word]  # all that goes if the assignment goes
    value: list[Piece]
    exported: bool
    items: list[Word] | None = None  # fish has a word for each entry, in place of `value`
    appends: bool = False  # the first entry is the old value, which the text does not show
    meant_to_extend: bool = False  # a stray space has parted the old value from the rest

    @cached_property
    def entries(self) -> list[Entry]:
        if self.items is None:
            return entries_of(self.value)
        pieces = [[_old_value(self.name)]] * self.appends + [word.pieces for word in self.items]
        # In fish, a variable without a value gives no entry, just as a guarded one does in sh.
        return [Entry(p, "before" if len(p) == 1 and variable_in(p[0]) else "") for p in pieces]

    @cached_property
    def extends(self) -> bool:
        return self.appends or any(entry.variable == self.name for entry in self.entries)


def assignments_in(words: list[Word], in_function: bool) -> list[Assignment]:
    """Those of a command that does nothing else: `CUDA_HOME=... make` is not one."""
    texts = [word.text for word in words]
    if any(text[0] in "<>" for text in texts):
        return []
    if texts[0] == "setenv" and len(words) == 3 and NAME.fullmatch(texts[1]):
        return [Assignment(texts[1], words, words[2].pieces, True)]
    if texts[0] in ("set", "fish_add_path"):
        return _in_fish(words)
    if texts[0] not in DECLARERS:
        return [_in_sh(word, None, False) for word in words] if all(map(assigns, words)) else []
    options = {letter for text in texts if text[0] in "-+" for letter in text} - {"-"}
    is_local = in_function and texts[0] != "export" and "g" not in options
    if is_local or options - set("gx"):
        return []
    exported = texts[0] == "export" or "x" in options
    pairs = zip(words, [*words[1:], None], strict=True)
    found = [_in_sh(word, following, exported) for word, following in pairs if assigns(word)]
    return found if len({each.name for each in found}) == len(found) else []


def assigns(word: Word) -> bool:
    kinds = [piece.kind for piece in word.pieces[:2]]
    name = word.pieces[0].text.removesuffix("+")
    return kinds == ["text", "equals"] and bool(NAME.fullmatch(name))


def _in_sh(word: Word, following: Word | None, exported: bool) -> Assignment:
    name, value = word.pieces[0].text, word.pieces[2:]
    if name.endswith("+"):
        name = name[:-1]
        return Assignment(name, [word], [_old_value(name), *value], exported, appends=True)
    # NVIDIA's guide continues the line before ${PATH:+:${PATH}}, and indents that.
    if following and [variable_in(piece) for piece in following.pieces] == [name]:
        return Assignment(name, [word, following], value, exported, meant_to_extend=True)
    return Assignment(name, [word], value, exported)


def _in_fish(words: list[Word]) -> list[Assignment]:
    if words[0].text == "fish_add_path":
        folders = [word for word in words[1:] if not word.text.startswith("-")]
        return [Assignment("PATH", words, [], True, folders, appends=True)]
    rest, options = words[1:], []
    while rest and _FISH_OPTION.fullmatch(rest[0].text):
        options.append(rest.pop(0).text)
    if len(rest) < 2 or not NAME.fullmatch(rest[0].text) or rest[1].text == "=":
        return []
    exported, appends = (any(map(o.fullmatch, options)) for o in (_FISH_EXPORTS, _FISH_EXTENDS))
    return [Assignment(rest[0].text, words, [], exported, rest[1:], appends)]


def _old_value(name: str) -> Piece:
    return Piece("expansion", -1, f"${{{name}}}")
