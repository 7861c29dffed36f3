"""Imports modules in one process, and starts another only after a crash or a hang."""

import json
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gpusetup.base import log
from gpusetup.base.programs import run_program

PROBE = Path(__file__).parent / "probes/importing.py"
TIME_LIMIT = 180  # seconds for one module, whose bytecode is compiled at this first import
_SECOND_TRIES = 8


class FailedImport(NamedTuple):
    error: str  # a traceback, or what was printed before a crash
    timed_out: bool = False


class Importer:
    def __init__(
        self, python: Path, environment: Mapping[str, str], scratch: Path, limit: float = TIME_LIMIT
    ) -> None:
        self._python, self._environment = python, environment
        self._scratch, self._limit = scratch, limit

    def failures(self, modules: Sequence[str]) -> dict[str, FailedImport]:
        failed: dict[str, FailedImport] = {}
        waiting, in_company = list(modules), []
        while waiting:
            results = self._run(waiting)
            tried, waiting = waiting[: len(results)], waiting[len(results) :]
            failed |= {name: result for name, result in zip(tried, results, strict=True) if result}
            in_company += tried[1:]
        # One may have failed only for what was imported before it.
        doubtful = [name for name in in_company if name in failed and not failed[name].timed_out]
        for name in doubtful[:_SECOND_TRIES]:
            if alone := self._run([name])[0]:
                failed[name] = alone
            else:
                del failed[name]
        for name, failure in failed.items():
            log.write(f"import {name}:\n{failure.error}")
        return failed

    def _run(self, modules: list[str]) -> list[FailedImport | None]:
        """The results up to the module that ended the process."""
        written, output = self._scratch / "results.jsonl", self._scratch / "output"
        for file in (written, output):
            file.write_bytes(b"")
        done = run_program(
            [self._python, "-I", PROBE, written, output, str(self._limit), *modules],
            environment=self._environment,
            folder=self._scratch,
            check=False,
        )
        errors = map(json.loads, written.read_text().splitlines())
        results = [FailedImport(error) if error else None for error in errors]
        if len(results) < len(modules):
            printed = output.read_text(errors="replace").rpartition("\0")[2] or done.stderr
            results.append(_crash(printed[-4000:], done.returncode, "Timeout (" in printed))
        return results


def _crash(printed: str, status: int, timed_out: bool) -> FailedImport:
    how = signal.strsignal(-status) if status < 0 else f"status {status}"
    last = "".join(f", after: {line}" for line in printed.strip().splitlines()[-1:])
    return FailedImport(f"{printed}\nPython crashed ({how}){last}", timed_out)
