"""Where code runs that cannot be read, such as `eval "$(tool env)"`, and what it comes after."""

from collections.abc import Sequence

from gpusetup.purge.shell.script import Command, Script
from gpusetup.purge.shell.sourcing import is_unconcerned, runs_code, sourced_word


class UnseenCode:
    def __init__(self, scripts: Sequence[Script]) -> None:
        """`scripts` are in the order in which shells read them."""
        self._scripts = scripts
        self._named = {script.name: script for script in scripts}
        self._commands: set[Command] = set()  # those that run some, also through others
        self._functions: set[str] = set()
        self._last = {script: 0 for script in scripts if script.unread}  # outside functions
        while self._find_more():
            pass
        self._resumed: dict[Script, Script] = {}  # one that goes on with some after sourcing it
        while self._follow_sources():
            pass

    def is_run_by(self, command: Command) -> bool:
        return command in self._commands

    def after(self, script: Script, command: Command) -> Script | None:
        """A script that runs some after this command."""
        position = command.position
        if position.repeated_from >= 0:
            # Its loop comes round again, and its function may be called from anywhere.
            if not self._commands.isdisjoint(script.commands.values()):
                return script
            if position.function:
                return next(iter(self._last), None)
        return self._in_rest(script, command) or self._in_later_file(script)

    def _find_more(self) -> bool:
        count = len(self._commands)
        for script in self._scripts:
            for number, command in () if script.packaged else script.commands.items():
                if command in self._commands or not self._runs_some(script, command):
                    continue
                self._commands.add(command)
                if command.position.function:
                    self._functions.add(command.position.function)
                else:
                    self._last[script] = max(number, self._last.get(script, 0))
        return len(self._commands) > count

    def _runs_some(self, script: Script, command: Command) -> bool:
        if not runs_code(command):
            return command.program in self._functions
        tokens, number = script.syntax.tokens, command.position.number
        # The code may come from `source <(...)`, or from fish's `... | source`.
        start = tokens[number - 2 if number > 1 and tokens[number - 1].sign == "|" else number]
        end = tokens[script.syntax.nesting.statement_from(command.position)[-1]]
        is_whole = sourced_word(command) not in (None, "<") or command.program == "eval"
        if is_unconcerned(command.text if is_whole else script.text[start.start : end.end]):
            return False
        return any(each is None or each in self._last for each in self._sourced(script, command))

    def _sourced(self, script: Script, command: Command) -> list[Script | None]:
        names = script.sources.get(sourced_word(command) or "", [None])
        return [self._named.get(name or "") for name in names]

    def _in_rest(self, script: Script, command: Command) -> Script | None:
        is_here = self._last.get(script, -1) > command.position.number
        return script if is_here else self._resumed.get(script)

    def _in_later_file(self, script: Script) -> Script | None:
        for each in self._scripts[self._scripts.index(script) + 1 :]:
            same_shell = each.shell == script.shell or not (each.shell and script.shell)
            if same_shell and each in self._last and not each.only_sourced:
                return each
        return None

    def _follow_sources(self) -> bool:
        count = len(self._resumed)
        for script in self._scripts:
            for command in filter(sourced_word, script.commands.values()):
                if later := self._in_rest(script, command):
                    for each in filter(None, self._sourced(script, command)):
                        self._resumed.setdefault(each, later)
        return len(self._resumed) > count
