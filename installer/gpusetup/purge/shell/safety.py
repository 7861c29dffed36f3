"""Decides which removals are certain to leave every variable with its old entries less CUDA's.

It starts from all of them, and gives up each that a remaining line could notice. That line then
remains too, so this is repeated until nothing more is given up.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from gpusetup.purge.shell.assignments import Assignment
from gpusetup.purge.shell.lines import line_finder
from gpusetup.purge.shell.removals import Gone, Loss, Removal, removal_from
from gpusetup.purge.shell.script import Script
from gpusetup.purge.shell.uses import Use, uses_in_entries, uses_in_text
from gpusetup.purge.shell.values import Entry, never_empty
from gpusetup.purge.shell.variables import Point, Variables, Write

# The uses that tell a variable which has become empty from what it was.
_NOTICED_BY = {
    Loss.ENTRIES: (),
    Loss.TO_EMPTY_ENTRY: (Use.GUARDED, Use.OTHER),
    Loss.TO_NO_ENTRY: (Use.ENTRY, Use.OTHER),
}
_FORBIDS_UNSET = re.compile(
    r"set( -\w+)* (-\w*u|-\w*o nounset)|setopt .*no_?unset|unsetopt unset", re.I
)


class Verdicts:
    def __init__(self, scripts: Sequence[Script], gone: Gone) -> None:
        self.removals: dict[Assignment, Removal] = {}
        self.reasons: dict[Script, dict[int, str]] = defaultdict(dict)  # by place in the text
        self._scripts, self._variables = scripts, Variables(scripts)
        self._by_name: dict[str, dict[Write, Removal]] = defaultdict(dict)
        self._fills: set[Write] = set()  # those that leave a value, even without CUDA's entries
        self._toolkits: dict[str, set[Write]] = {}  # those such as CUDA_HOME=/usr/local/cuda
        self._ordered: set[str] = set()  # the variables whose first or last entry matters
        self._forbids_unset = any(
            _FORBIDS_UNSET.match(command.text)
            for script in scripts
            for command in script.commands.values()
        )
        self._propose(gone)
        count = None
        while self.removals and count != (len(self.removals), len(self._ordered)):
            count = len(self.removals), len(self._ordered)
            for removal in list(self.removals.values()):
                if reason := self._objection(removal):
                    self._give_up(removal, reason)
            for script in scripts:
                self._check_uses_in(script)
        for script in scripts if self._toolkits else ():
            self._note_uses_of_toolkits(script)

    def needs_export(self, name: str) -> bool:
        """Whether a line that remains may rely on another to export its variable."""
        return name != "PATH" and any(
            not (write.point.assignment and write.point.assignment.exported)
            for write in self._remaining_writes(name)
        )

    def _propose(self, gone: Gone) -> None:
        line_of = {
            script: line_finder(script.text, []) for script in self._scripts if script.spared
        }
        for write in [each for writes in self._variables.writes.values() for each in writes]:
            script, command = write.point.script, write.point.command
            if not (assignment := write.point.assignment):
                continue
            found = removal_from(write, self._variables, gone)
            if never_empty(found.staying if isinstance(found, Removal) else assignment.entries):
                self._fills.add(write)
            if not found or command.ours:
                continue
            if isinstance(found, Removal) and found.loss is Loss.VALUE:
                self._toolkits.setdefault(write.name, set()).add(write)
            if isinstance(found, str):
                self.reasons[script][assignment.words[0].start] = found
            elif not script.editable or (
                script.spared and line_of[script](command.words[0].start) in script.spared
            ):
                self.reasons[script][assignment.words[0].start] = ""
            else:
                self.removals[assignment] = self._by_name[write.name][write] = found

    def _give_up(self, removal: Removal, reason: str) -> None:
        write = removal.write
        del self.removals[removal.assignment], self._by_name[write.name][write]
        self.reasons[write.point.script][removal.assignment.words[0].start] = reason

    def _objection(self, removal: Removal) -> str | None:
        """Against the removal itself, whoever uses the variable."""
        name, point = removal.write.name, removal.write.point
        loses_value = removal.loss is Loss.VALUE
        if loses_value and (other := next(self._remaining_writes(name, removal.write), None)):
            return f"without it, {name} could keep a value from {other.point.script.name}"
        # After X=/cuda:$X, the worst that unseen code can do is to lose the empty entry.
        at_risk = loses_value or (removal.loss is Loss.TO_NO_ENTRY and self._may_empty(removal))
        if at_risk and (later := self._variables.unseen.after(point.script, point.command)):
            return f"code that {later.name} runs later cannot be read, and may need {name}"
        in_fish = removal.assignment.items is not None
        if removal.whole and in_fish and removal.assignment.exported and self.needs_export(name):
            return f"another line relies on it to export {name}"
        return None

    def _remaining_writes(self, name: str, before: Write | None = None) -> Iterator[Write]:
        for write in self._variables.writes[name]:
            removal = self._by_name[name].get(write)
            if (removal and removal.whole) or write.empties or write.point.command.ours:
                continue
            if not before or not _runs_later(write.point, before.point):
                yield write

    def _remaining_entries(self, assignment: Assignment) -> list[Entry]:
        removal = self.removals.get(assignment)
        return removal.staying if removal else assignment.entries

    def _note_uses_of_toolkits(self, script: Script) -> None:
        """A line with $CUDA_HOME in it leads to CUDA as well as one that spells the path out."""
        for command in script.commands.values():
            uses = [*command.other_uses]
            for assignment in command.assignments:
                uses += uses_in_entries(self._remaining_entries(assignment))
            for name in () if command.ours else (n for n, _ in uses if n in self._toolkits):
                point = Point(script, command)
                history = self._variables.history(name, point, lambda write: write.replaces)
                if not self._toolkits[name].isdisjoint(history.writes):
                    reason = f"it uses {name} in a way that is yours to edit"
                    self.reasons[script].setdefault(command.words[0].start, reason)

    def _check_uses_in(self, script: Script) -> None:
        for name, _ in uses_in_text(script.syntax.unparsed):
            for removal in list(self._by_name.get(name, {}).values()):
                if removal.loss is Loss.VALUE or self._may_empty(removal):
                    self._give_up(removal, f"{script.name} still uses {name}")
        for command in script.commands.values():
            if command.ours:
                continue
            for name, use in command.other_uses:
                if use is Use.POSITION:
                    self._ordered.add(name)
                if self._by_name.get(name):
                    point = Point(script, command)
                    self._check(name, Use.POSITION if self._looks_for_cuda(point) else use, point)
            for assignment in command.assignments:
                point = Point(script, command, assignment)
                for name, use in uses_in_entries(self._remaining_entries(assignment)):
                    hands_on = assignment.name in self._ordered and name != assignment.name
                    if use is Use.POSITION or hands_on:
                        self._ordered.add(name)
                    if self._by_name.get(name):
                        self._check(name, Use.POSITION if hands_on else use, point)

    def _check(self, name: str, use: Use, point: Point) -> None:
        """Gives up the removals that this use would notice."""
        filled = self._is_filled(name, point)
        if filled and name == "PATH" and use is not Use.POSITION:
            return
        where, removals = point.script.name, self._by_name[name]
        for write in self._variables.history(name, point, lambda write: write.replaces).writes:
            if not (removal := removals.get(write)):
                continue
            if removal.loss is Loss.VALUE or use is Use.POSITION:
                self._give_up(removal, f"{where} still uses {name}")
            elif filled or not self._may_empty(removal):
                continue
            elif use is Use.ENTRY and use in _NOTICED_BY[removal.loss]:
                self._give_up(removal, f"without it, {where} would give {name} an empty entry")
            elif use in _NOTICED_BY[removal.loss] or (use is Use.ENTRY and self._forbids_unset):
                self._give_up(removal, f"{where} relies on {name} having a value")

    def _may_empty(self, removal: Removal) -> bool:
        name, point = removal.write.name, removal.write.point
        extends = removal.whole or any(entry.variable == name for entry in removal.staying)
        return removal.loss is not Loss.ENTRIES and not (extends and self._is_filled(name, point))

    def _is_filled(self, name: str, point: Point) -> bool:
        """Whether the variable surely has a value there, even without CUDA's entries."""
        if name == "PATH" and self._path_is_filled:
            return True
        history = self._variables.history(name, point, self._fills.__contains__)
        return history.complete and all(
            write in self._fills or (write.point.assignment and write.point.assignment.extends)
            for write in history.writes
        )

    @cached_property
    def _path_is_filled(self) -> bool:
        """Every shell starts with one."""
        return not any(write.empties for write in self._variables.writes["PATH"])

    def _looks_for_cuda(self, point: Point) -> bool:
        """As `[[ $PATH = *cuda* ]] || PATH=/cuda:/a:$PATH` does, which would add /a again."""
        numbers = point.script.syntax.nesting.statement_from(point.command.position)
        commands = [command for n in numbers if (command := point.script.commands.get(n))]
        if not any("cuda" in each.text.lower() for each in commands if not each.assignments):
            return False
        removals = (self.removals.get(a) for each in commands for a in each.assignments)
        return not all(removal and removal.whole for removal in removals) or any(
            each.program in ("return", "exit") or self._variables.runs_other_code(each)
            for each in commands[1:]
        )


def _runs_later(one: Point, other: Point) -> bool:
    if one.script is not other.script:
        return other.script.system and not one.script.system
    here, there = one.command.position, other.command.position
    return here.number > there.number and here.repeated_from == there.repeated_from == -1
