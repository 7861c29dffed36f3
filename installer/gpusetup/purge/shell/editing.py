"""Takes the paths of a purged toolkit out of the assignments in shell startup files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpusetup.purge.shell.assignments import DECLARERS
from gpusetup.purge.shell.assignments import Assignment as Assignment
from gpusetup.purge.shell.lines import command_cuts, cut, line_finder
from gpusetup.purge.shell.removals import Gone as Gone
from gpusetup.purge.shell.safety import Verdicts
from gpusetup.purge.shell.script import Command, Script
from gpusetup.purge.shell.values import Cut
from gpusetup.purge.shell.words import ENDS, Word, tokens_of

_PATH = re.compile(r"/[\w.+/-]+")


@dataclass(frozen=True)
class EditedScript:
    text: str
    cuts: dict[int, list[Cut]]  # what changes, by the old line on which the command begins
    left: dict[int, str]  # the new lines that still lead to CUDA, with the reason if there is one


def edit_scripts(scripts: Sequence[Script], gone: Gone) -> list[EditedScript]:
    """They are taken together, in the order in which shells read them."""
    verdicts = Verdicts(scripts, gone)
    return [_edit(script, verdicts, gone) for script in scripts]


def edited(texts: Sequence[str], gone: Gone, read_before: Sequence[str] = ()) -> list[str]:
    """For files of which only the text is known."""
    first = [Script(f"/{n}", t, editable=False, system=True) for n, t in enumerate(read_before)]
    scripts = [Script(str(number), text) for number, text in enumerate(texts)]
    return [result.text for result in edit_scripts([*first, *scripts], gone)[len(first) :]]


def mentions(text: str, gone: Gone) -> list[int]:
    """The lines, from 1, whose commands still name a path that goes."""
    return sorted(set(map(line_finder(text, []), _mentions(Script("", text), gone))))


def does_nothing(text: str) -> bool:
    lines = ([word.text for word in token.words] or token.sign for token in tokens_of(text))
    return all(line in ("\n", ["export", "PATH"]) for line in lines)


def _mentions(script: Script, gone: Gone) -> Iterator[int]:
    for command in script.commands.values():
        for word in () if command.ours else command.words:
            if any(map(gone, _PATH.findall(word.text))):
                yield word.start


def _edit(script: Script, verdicts: Verdicts, gone: Gone) -> EditedScript:
    old_line = line_finder(script.text, [])
    cuts: list[Cut] = []
    by_line: dict[int, list[Cut]] = {}
    whole: set[int] = set()
    unassigned = _unassigned(script, verdicts)
    for number, command in script.commands.items():
        line, words = old_line(command.words[0].start), command.words
        if command.ours or line in script.spared:
            continue
        own, going = _changes(command, verdicts)
        going.update(word for word in command.exports if word.text in unassigned)
        if going and all(w in going or _is_frame(n, w) for n, w in enumerate(words)):
            whole.add(number)
            by_line.setdefault(line, []).append((words[0].start, words[-1].end, ""))
        elif going or own:
            own += _word_cuts(words, going)
            by_line.setdefault(line, []).extend(own)
            cuts += own
    needed = {number for number in whole if _is_needed(script, number)}
    cuts += command_cuts(script.text, script.syntax.tokens, whole, needed)
    text, new_line = cut(script.text, cuts), line_finder(script.text, cuts)
    after = Script(script.name, text)
    left = dict.fromkeys(map(line_finder(text, []), _mentions(after, gone)), "")
    for place, reason in verdicts.reasons[script].items():
        left[new_line(place)] = left.get(new_line(place)) or reason
    return EditedScript(text, by_line, dict(sorted(left.items())))


def _changes(command: Command, verdicts: Verdicts) -> tuple[list[Cut], set[Word]]:
    """The cuts within its words, and the words that go."""
    cuts: list[Cut] = []
    going: set[Word] = set()
    for removal in filter(None, map(verdicts.removals.get, command.assignments)):
        name, words = removal.assignment.name, removal.assignment.words
        if not removal.whole:
            cuts += removal.cuts
            going.update(removal.words)
        elif (
            command.program in DECLARERS
            and removal.assignment.exported
            and verdicts.needs_export(name)
        ):
            cuts.append((words[0].start, words[-1].end, name))
        else:
            going.update(words)
    return cuts, going


def _unassigned(script: Script, verdicts: Verdicts) -> set[str]:
    """The variables that this file no longer sets, and so need not export."""
    dropped, staying = set[str](), set[str]()
    for command in script.commands.values():
        for assignment in command.assignments:
            removal = verdicts.removals.get(assignment)
            (dropped if removal and removal.whole else staying).add(assignment.name)
    return {name for name in dropped - staying if not verdicts.needs_export(name)}


def _is_needed(script: Script, number: int) -> bool:
    """Whether some command has to stand here: as a body, or because its status is used."""
    position, tokens = script.commands[number].position, script.syntax.tokens
    later = (n for n in range(number + 1, len(tokens)) if tokens[n].sign not in (*ENDS, "if"))
    following = next(later, None)
    if position.sole_body or following is None:
        return position.sole_body
    if command := script.commands.get(following):
        return "$?" in command.text or command.text == "return"
    return bool(position.function) and tokens[following].sign not in ("{", "(", "while", "until")


def _is_frame(number: int, word: Word) -> bool:
    return word.text.startswith("-") or (number == 0 and word.text in DECLARERS)


def _word_cuts(words: list[Word], going: set[Word]) -> Iterator[Cut]:
    first_staying = next(number for number, word in enumerate(words) if word not in going)
    for number, word in enumerate(words):
        if number < first_staying:
            yield word.start, words[number + 1].start, ""
        elif word in going:
            yield words[number - 1].end, word.end, ""
