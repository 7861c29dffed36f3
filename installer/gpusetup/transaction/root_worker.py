"""The process that runs as root. It reads requests and writes replies, one JSON object a line.

It takes its orders from the pipe alone, and reads no record that an ordinary user can write.
"""

import importlib
import json
import os
import signal
import sys
import traceback
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpusetup.base import files, folders, log
from gpusetup.base.errors import Failure, denied_to_root
from gpusetup.base.programs import SYSTEM_PATH
from gpusetup.base.run_lock import run_lock
from gpusetup.transaction import callers_files, ending
from gpusetup.transaction.journal import Journal, is_run_id
from gpusetup.transaction.root import ROOT_ACTIONS
from gpusetup.transaction.run_info import RunInfo
from gpusetup.transaction.stored_journal import SYSTEM_JOURNALS

LOCK = Path("/run/gpusetup.lock")
_BEGUN: dict[str, Journal] = {}  # they know what this process is still building
_ON_EXIT = ExitStack()


def send(**message: object) -> None:
    line = json.dumps(message).encode() + b"\n"
    with suppress(BrokenPipeError):  # the caller was killed; the next run recovers the journal
        while line:
            line = line[os.write(1, line) :]


class Verbs:
    def set_caller(self, account: dict[str, Any]) -> None:
        callers_files.set_account(account)

    def set_proxies(self, proxies: dict[str, str]) -> None:
        os.environ.update({n: v for n, v in proxies.items() if n.lower().endswith("_proxy")})

    def trust(self, certificates: str) -> None:
        """For apt, whose own settings are read later and so win. Its downloader is not root."""
        folder = Path(_ON_EXIT.enter_context(TemporaryDirectory(prefix="gpusetup-", dir="/run")))
        folder.chmod(0o755)
        (folder / "ca.pem").write_text(certificates)
        (folder / "apt.conf").write_text(f'Acquire::https::CaInfo "{folder}/ca.pem";\n')
        os.environ.update(APT_CONFIG=f"{folder}/apt.conf", REQUESTS_CA_BUNDLE=f"{folder}/ca.pem")

    def act(
        self,
        action: str,
        values: list[Any],
        named: dict[str, Any],
        id: str,
        about: RunInfo,
        step: str,
    ) -> Any:
        if action.startswith("gpusetup."):
            importlib.import_module(action.partition(":")[0])
        journal = _journal(id)
        if not journal.folder.exists():
            journal = _BEGUN[id] = Journal.begin(journal.folder, about)
            files.require_root_only(journal.folder)
        journal.step = step
        return ROOT_ACTIONS[action](journal, *values, **named)

    def prepare_undo(self, id: str) -> None:
        for change in _journal(id).changes():
            change.prepare_revert()

    def commit(self, id: str) -> None:
        _journal(id).mark("committed")

    def finish(self, id: str, mark: str | None = None, own: bool = True) -> list[str]:
        journal = _journal(id)
        if not journal.folder.exists():
            return []
        if mark in ("committed", "undoing"):
            journal.mark(mark)
        notes = journal.finish(may_forget=own)
        _remove_empty_folders()
        return notes

    def give_up(self, id: str) -> list[str]:
        return ending.give_up(_journal(id))

    def make_room(self, stack: str) -> None:
        from gpusetup.records.system_components import components_used_by
        from gpusetup.transaction.full_disk import make_room

        going = (c for c in components_used_by(Path(stack)) if c.owned and c.users == [stack])
        make_room(folders.SYSTEM_RECORDS, [Path(c.folder) for c in going if c.kind == "toolkit"])

    def not_ours(self, ids: list[str]) -> list[str]:
        from gpusetup.transaction.inventory import not_ours_in

        return [name for id in ids for name in not_ours_in(_journal(id))]

    def clean(self, ids: list[str]) -> int:
        freed = 0
        for id in ids:
            freed += files.size_of(_journal(id).folder)
            _journal(id).delete()
        kept = folders.SYSTEM_RECORDS / "kept"
        freed += files.size_of(kept)
        files.remove(kept)
        return freed


def _journal(id: str) -> Journal:
    if not is_run_id(id):
        raise Failure(f"{id!r} is not the id of a run.")
    folder = SYSTEM_JOURNALS / id
    for record in (folder / "changes.jsonl", folder / "about.json"):
        if record.exists():
            files.require_root_only(record)
    return _BEGUN.get(id) or Journal(folder)


def _report(error: Exception, number: int) -> None:
    error = denied_to_root(error) or error
    if isinstance(error, Failure):
        send(number=number, error=error.message, hint=error.hint, kind=type(error).__name__)
        return
    log.write("".join(traceback.format_exception(error)))
    text = str(error) if isinstance(error, OSError) else f"gpusetup has a bug: {error!r}"
    send(number=number, error=text, hint=f"The details are in {log.path()}.", kind="Failure")


def serve() -> None:
    send(number=0, result=None)
    for line in sys.stdin:
        request = json.loads(line)
        number = request.pop("number")
        try:
            send(number=number, result=getattr(Verbs(), request.pop("verb"))(**request))
        except Exception as error:
            _report(error, number)
    _remove_empty_folders()


def _remove_empty_folders() -> None:
    for folder in (*folders.SYSTEM_RECORDS.glob("*"), folders.SYSTEM_RECORDS):
        files.remove_if_empty(folder)


def main() -> None:
    # Ctrl-C reaches us too, but the caller decides what follows. Unlike SIG_IGN, a handler is not
    # inherited, so the program that we are waiting for does stop.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    os.umask(0o022)
    os.environ.clear()
    os.environ.update(PATH=SYSTEM_PATH, HOME="/root", LC_ALL="C", DEBIAN_FRONTEND="noninteractive")
    log.forward(lambda text: send(log=text), lambda text: send(say=text))
    send()  # tells the caller that sudo has no more questions
    try:
        with run_lock(LOCK, log.say), _ON_EXIT:
            serve()
    except Exception as error:
        _report(error, 0)


if __name__ == "__main__":
    main()
