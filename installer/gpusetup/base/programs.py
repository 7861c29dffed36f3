"""Runs other programs: always from an argument list, with their output in the log."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpusetup.base import log
from gpusetup.base.errors import Failure

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# Children hold our locks too, so that a run after `kill -9` waits for those that live on.
inherited_locks: list[int] = []

# glibc would hand each block of a megabyte back to the kernel, and fault the next one in.
_KEEP_FREED_MEMORY = dict.fromkeys(("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"), "8388608")

Command = Sequence[str | Path]


def command_text(command: Command) -> str:
    return shlex.join(map(str, command))


def ask_program(
    command: Command, errors: str = "replace", time_limit: float | None = None
) -> subprocess.CompletedProcess[str]:
    """For an answer in English. It starts no log, which a dry run must not write."""
    return subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors=errors,
        timeout=time_limit,
        cwd="/",
        env={**os.environ, "LC_ALL": "C"},
    )


def run_program(
    command: Command,
    *,
    environment: Mapping[str, str] | None = None,
    input: str | None = None,
    check: bool = True,
    folder: Path | str = "/",
    time_limit: float | None = None,
    account: tuple[int, int] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end. `account` is the user and group to run it as."""
    program = os.path.basename(command[0])
    try:
        result = subprocess.run(
            command,
            env=os.environ.copy() if environment is None else environment,
            input=input or "",
            cwd=folder,
            timeout=time_limit,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            pass_fds=inherited_locks,
            user=account[0] if account else None,
            group=account[1] if account else None,
            extra_groups=[] if account else None,
        )
    except FileNotFoundError as error:
        raise Failure(f"{program} is not installed.", "Install it, then try again.") from error
    except subprocess.TimeoutExpired as error:
        raise Failure(f"{program} did not finish within {time_limit:.0f} s.") from error
    logged = log.write(f"$ {command_text(command)}\n{result.stdout[-20_000:]}{result.stderr}")
    if check and result.returncode != 0:
        raise Failure(
            f"{program} failed with status {result.returncode}:\n{last_lines(result)}",
            f"Its whole output is in {log.path()}." if logged else "",
        )
    return result


def start_program(command: Command, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """For work that only saves time later, so its output and status do not matter."""
    return subprocess.Popen(
        command,
        env=environment,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=inherited_locks,
    )


def start_module(
    name: str, arguments: Command, descriptors: Sequence[int] = ()
) -> subprocess.Popen[bytes]:
    """One of gpusetup's own as a program, with a pipe for each stream."""
    return subprocess.Popen(
        [sys.executable, "-I", "-m", f"gpusetup.{name}", *arguments],
        # A copy, as exec can fail on the C library's own list while another thread changes it.
        env=_KEEP_FREED_MEMORY | os.environ,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[*inherited_locks, *descriptors],
    )


def last_lines(result: subprocess.CompletedProcess[str], count: int = 12) -> str:
    lines = (result.stderr.strip() or result.stdout.strip()).splitlines()
    return "\n".join(f"  {line[:400]}" for line in lines[-count:])
