"""The way to root. System changes run in a worker process, which has root's lock and journal."""

import json
import select
import subprocess
import sys
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from gpusetup.base import errors, log, privilege, sudo
from gpusetup.base.activity import waiting
from gpusetup.base.errors import Failure, Refused
from gpusetup.base.screen import status_line
from gpusetup.transaction import callers_files
from gpusetup.transaction.journal import Journal

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Action = TypeVar("Action", bound=Callable[..., Any])

# Audit rules and logs may name the command line, so this keeps its first spelling.
_WORKER = "gpusetup.engine.root_worker"
ROOT_ACTIONS: dict[str, Callable[..., Any]] = {}


def root_action(function: Action) -> Action:
    """Lets the worker run `function(journal, ...)`. Arguments and result are plain JSON values."""
    ROOT_ACTIONS[_name_of(function)] = function
    return function


def _name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__}:{function.__name__}"


class RootWorker:
    """Starts the worker when it is first needed, through sudo unless we are root already."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._worker: subprocess.Popen[str] | None = None
        self._asked = 0  # the number of the last request, which its reply repeats
        self.run: dict[str, Any] = {}  # id, about and current step of the run in progress
        self.used = False  # whether that run has a system journal

    def start(self) -> None:
        if self._worker is not None and self._worker.poll() is None:
            return
        privilege.require_root_access("This")
        if privilege.can_become_root():
            command = [sys.executable, "-I", "-B", "-m", _WORKER]
            status = self._launch(command, privilege.take_root_ids)
        else:
            commands = sudo.commands(_WORKER)
            while (status := self._launch(next(commands))) == sudo.UNREADABLE:
                pass
        if status is not None:
            raise Refused(
                "sudo did not grant root, so nothing was changed.",
                "Ask an administrator. To install without root: gpusetup install --user",
            )
        self.request("set_caller", account=callers_files.own_account())
        self._hand_over_network_settings()

    def _launch(self, command: list[str], first: Callable[[], None] | None = None) -> int | None:
        """None once the worker has answered; else the command's exit status."""
        pipe, self._asked = subprocess.PIPE, 0
        with status_line.hidden():  # until the worker speaks, sudo may be asking for a password
            self._worker = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, text=True, cwd="/", preexec_fn=first
            )
            assert self._worker.stdout is not None
            select.select([self._worker.stdout], [], [])
        try:
            with waiting("Waiting for another gpusetup to end"):
                self._reply()
        except EOFError:
            return self._worker.wait()
        return None

    def _hand_over_network_settings(self) -> None:
        """sudo drops them, and apt may need them."""
        from gpusetup.fetch import certificates, client_variables

        self.request("set_proxies", proxies=client_variables.for_package_manager())
        try:
            if text := certificates.own_bundle_text():
                self.request("trust", certificates=text)
        except errors.BadInput as mistake:  # a purge must not hang on pip's settings
            self._say(f"warning: apt gets none of your CAs. {mistake.message}")

    def call(
        self,
        action: Callable[Concatenate[Journal, Arguments], Result],
        *values: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Runs a `@root_action` as part of the run in progress."""
        self.used = True
        reply = self.request("act", action=_name_of(action), values=values, named=named, **self.run)
        return cast(Result, reply)

    def request(self, verb: str, **details: object) -> Any:
        """Runs one of the worker's own verbs."""
        self.start()
        assert self._worker is not None and self._worker.stdin is not None
        try:
            self._asked += 1
            request = {"verb": verb, "number": self._asked, **details}
            self._worker.stdin.write(json.dumps(request) + "\n")
            self._worker.stdin.flush()
            return self._reply()
        except (EOFError, BrokenPipeError):
            self._worker.wait()
            raise Failure("gpusetup's root worker was stopped.") from None

    def close(self) -> None:
        if self._worker is not None:
            self._worker.communicate()
            self._worker = None

    def _reply(self) -> Any:
        """The reply to the last request. One that Ctrl-C left unread is passed over."""
        assert self._worker is not None and self._worker.stdout is not None
        while line := self._worker.stdout.readline():
            message = json.loads(line)
            if "say" in message:
                self._say(message["say"])
            elif "log" in message:
                log.write(message["log"])
            elif message.get("number") == self._asked:
                if "error" in message:
                    hint = message["hint"].replace(log.ELSEWHERE, str(log.path()))
                    raise getattr(errors, message["kind"], Failure)(message["error"], hint)
                return message["result"]
        raise EOFError
