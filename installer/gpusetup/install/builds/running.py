"""Runs a build, which may take hours: with its progress shown, and its output in a log."""

import itertools
import os
import re
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from gpusetup.base import log
from gpusetup.base.activity import waiting
from gpusetup.base.errors import redact
from gpusetup.base.programs import Command, command_text, inherited_locks
from gpusetup.install.problem import BuildFailed

_NINJA = re.compile(r"\s*\[(\d+)/(\d+)\] ")
_MAKE = re.compile(r"\[ *(\d+)%\] ")
_COMPILE_COMMAND = re.compile(r"\S*(nvcc|cc|\+\+) .*-c .* -o ")  # setuptools, without ninja
_COMPILER_ERROR = re.compile(r": (fatal |catastrophic )?error\b|^\S+ +(fatal|error) +:|^Killed")
_SHOWN = 5
_SECONDS_TO_STOP = 5


class LoggedBuild:
    def __init__(self, package: str) -> None:
        self._package, self._progress = package, ""
        name = re.sub(r"[^\w-]", "-", package, flags=re.ASCII)[:60]
        self.log = log.path().with_name(f"{log.path().stem}-build-{name}.log")
        self._files = itertools.count(1)
        self._errors: dict[str, None] = {}
        self._last: deque[str] = deque(maxlen=_SHOWN)

    def run(self, command: Command, environment: Mapping[str, str], folder: Path) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self._errors.clear()
        self._last.clear()
        with self.log.open("a", 1, "utf-8", "backslashreplace") as file:
            print("$", command_text(command), file=file)
            child = subprocess.Popen(
                command,
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                pass_fds=inherited_locks,
                start_new_session=True,
            )
            reader = threading.Thread(target=self._read, args=(child.stdout, file), daemon=True)
            reader.start()
            try:
                self._wait(child)
            finally:
                _stop(child)
                reader.join(_SECONDS_TO_STOP)
        if child.returncode != 0:
            raise BuildFailed(list(self._errors or self._last), self.log)

    def _wait(self, child: "subprocess.Popen[str]") -> None:
        with waiting(f"Building {self._package}") as shown:
            shown.detail = lambda: self._progress
            while child.poll() is None:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(0.5)

    def _read(self, output: IO[str], file: IO[str]) -> None:
        with output:
            for line in map(redact, output):
                with suppress(OSError, ValueError):  # the build must not hang on a full disk
                    file.write(line)
                if counted := _NINJA.match(line):
                    self._progress = f"{counted[1]} of {counted[2]} files"
                elif counted := _MAKE.match(line):
                    self._progress = f"{counted[1]}%"
                elif _COMPILE_COMMAND.match(line) and "files" not in self._progress:
                    self._progress = f"file {next(self._files)}"
                elif _COMPILER_ERROR.search(line) and len(self._errors) < _SHOWN:
                    self._errors[line] = None
                if line.strip():
                    self._last.append(line)


def _stop(child: "subprocess.Popen[str]") -> None:
    """ninja ends its compilers, which are in groups of their own, only if it is asked first."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if child.poll() is None:
            with suppress(OSError):
                os.killpg(child.pid, number)
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_TO_STOP)
