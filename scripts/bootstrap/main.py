"""Installs a copy of gpusetup in ~/.local, then a stack. Running it again upgrades the copy.

usage: sh scripts/install.sh [--no-stack] [--fleet] [OPTIONS OF `gpusetup install`]

  --no-stack         Install only gpusetup itself.
  --fleet            Add Ansible, for `gpusetup fleet`.
  --profile NAME     The stack, such as tf23 or torch. By default, the newest TensorFlow that fits.
  --system           Install CUDA for the whole machine. By default, the scope is --user.
  --dry-run          Show the plan, and install nothing.
  --no-modify-shell  Change no start-up file.
  --yes              Do not ask.

`gpusetup install --help` lists the rest. PYTHON=PATH names the Python to use.
"""

from __future__ import annotations

import json
import os
import pwd
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import copies
import settings
from running import Stop, require, run, say, tilde

_OWN_OPTIONS = ("--no-stack", "--fleet")
_DEFAULT_SCOPE = ["--user", "--scope-set-by=install.sh"]


def main(options: list[str]) -> int:
    if {"--help", "-h"} & {*options}:
        print(__doc__, end="")
        return 0
    passed_on = [option for option in options if option not in _OWN_OPTIONS]
    unused = [option for option in passed_on if option not in ("--no-modify-shell", "--yes", "-y")]
    if "--no-stack" in options and unused:
        raise Stop(f"--no-stack and {unused[0]} exclude each other.", 2)
    caller = _act_for_caller_of_sudo()
    link = Path.home() / ".local/bin/gpusetup"
    scope = [] if {"--user", "--system"} & {*options} else _DEFAULT_SCOPE
    with TemporaryDirectory(prefix="gpusetup-setup-") as work:
        folder = Path(work) if "--dry-run" in options else link.parents[1] / "lib/gpusetup"
        copy = _set_up(link, folder, options, Path(work))
        command = [str(copy / "bin/gpusetup"), "install", *scope, *passed_on]
        if "--dry-run" in options:
            return subprocess.run(command).returncode
    if _link(link, copy):
        edit = [] if "--no-modify-shell" in options else ["--edit"]
        done = run(copy / "bin/python", "-I", "-m", "gpusetup.install.shell.command_path", *edit)
        say(require(done, "PATH could not be set").strip())
    if "--no-stack" in options:
        return 0
    if caller:  # gpusetup has to start as root to get by without asking sudo again
        os.environ["SUDO_UID"] = caller
        os.setresuid(0, 0, 0)
    return os.execv(command[0], command)


def _act_for_caller_of_sudo() -> str | None:
    """As gpusetup itself does. What is started from here cannot become root again."""
    caller = os.environ.get("SUDO_UID", "")
    if os.geteuid() != 0 or not caller.isdigit() or int(caller) == 0:
        return None
    account = pwd.getpwuid(int(caller))
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setresuid(account.pw_uid, account.pw_uid, 0)
    os.environ.update(HOME=account.pw_dir, USER=account.pw_name, SHELL=account.pw_shell)
    return caller


def _set_up(link: Path, folder: Path, options: list[str], work: Path) -> Path:
    """Builds beside the copy that is in use, which stays whole if anything fails."""
    before = sorted(link.parents[1].glob("lib/gpusetup/from-clone-*"), key=os.path.getmtime)
    in_use = next((copy for copy in before if os.path.realpath(copy) == _top_of(link)), None)
    fleet = "--fleet" in options or bool(in_use and copies.has_fleet(in_use))
    if current := next((copy for copy in before if copies.is_current(copy, fleet)), None):
        return current
    if "--offline" in options:
        raise Stop("Setting gpusetup up needs the network, or a bundle: see docs/offline.md.", 3)
    folder.mkdir(parents=True, exist_ok=True)
    copy = Path(mkdtemp(prefix="from-clone-", dir=folder))
    try:
        shutil.copymode(folder, copy)
        settings.prepare(work)
        copies.build(copy, fleet, work)
    except BaseException:
        shutil.rmtree(copy)
        raise
    copies.remove_older(folder, [copy, in_use])  # the one that was in use may be running
    return copy


def _top_of(link: Path) -> str:
    return os.path.dirname(os.path.dirname(os.path.realpath(link)))


def _link(link: Path, copy: Path) -> bool:
    """Replaces our own links, the one into a clone too. One from pipx or uv stays."""
    target = os.readlink(link) if link.is_symlink() else ""
    ours = target.startswith(f"{copy.parent}/") or target.endswith("/.venv/bin/gpusetup")
    if link.exists() and not ours:
        say(
            f"{tilde(link)} is another gpusetup, and stays. This one is {tilde(copy)}/bin/gpusetup."
        )
        return False
    link.parent.mkdir(parents=True, exist_ok=True)
    draft = link.with_name(f".gpusetup.{os.getpid()}")
    draft.symlink_to(copy / "bin/gpusetup")
    draft.replace(link)
    return True


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        sys.exit(main(sys.argv[1:]))
    except (Stop, OSError) as error:
        say(f"error: {error}")
        if "--json" in sys.argv:
            cause, _, hint = str(error).partition("\nhint: ")
            print(json.dumps({"schema": 1, "error": cause, "hint": hint or None}))
        sys.exit(getattr(error, "status", 1))
    except KeyboardInterrupt:
        sys.exit(130)
