"""Runs gpusetup, and makes it or its root worker meet a fate at one journal boundary.

A boundary is the moment after a change is recorded or reverted, or a journal is marked. For the
fate "kill-anywhere", it is the moment before any file is written, renamed, linked or deleted.
"""

import errno
import os
import signal
import sys
from pathlib import Path

COUNTDOWN = Path("/run/countdown")  # how many boundaries to let pass, and the fate
LAUNCHER = "/run/dying-python"
FILE_EVENTS = {"os.rename", "os.remove", "os.link", "os.symlink", "os.truncate"}
KILLED = -signal.SIGKILL
# What any next run does first.
RECOVER = [
    sys.executable,
    "-c",
    "from gpusetup.transaction.runner import locked\nwith locked(): pass",
]


def meets_fate(machine, boundary, *arguments, fate="kill", **options):
    """False once the run has fewer boundaries than that, and so ends well."""
    result, met = run_with_fate(machine, boundary, *arguments, fate=fate, **options)
    expected = {"interrupt": (0, 1), "full-disk": (1,)}.get(fate, (KILLED,)) if met else (0,)
    assert result.returncode in expected and "has a bug" not in result.stderr, result.stderr
    return met


def run_with_fate(machine, boundary, *arguments, fate="kill", **options):
    if not machine.path(LAUNCHER).exists():
        worker_too = f'case "$*" in *root_worker) set -- {__file__} "$@"; esac'
        machine.write(LAUNCHER, f'#!/bin/sh\n{worker_too}\nexec {sys.executable} "$@"\n', 0o755)
        machine.write(COUNTDOWN, "", 0o666)
    machine.path(COUNTDOWN).write_text(f"{boundary} {fate}")
    command = [sys.executable, __file__, *arguments]
    result = machine.run(command, status=None, start_new_session=True, **options)
    return result, int(machine.path(COUNTDOWN).read_text().split()[0]) < 0


def count():
    with COUNTDOWN.open("r+") as file:
        left, fate = file.read().split()
        os.pwrite(file.fileno(), f"{int(left) - 1} {fate}".ljust(40).encode(), 0)
    if left == "0" and fate == "full-disk":
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if left == "0":
        os.killpg(0, signal.SIGINT if fate == "interrupt" else signal.SIGKILL)


def then_count(function):
    def counting(*arguments):
        function(*arguments)
        count()

    return counting


def count_journal_boundaries():
    from gpusetup.transaction import change_list, journal

    def counting_change(data, read=change_list.change_from_json):
        change = read(data)
        object.__setattr__(change, "revert", then_count(change.revert))
        return change

    journal.Journal.record = then_count(journal.Journal.record)
    journal.Journal.mark = then_count(journal.Journal.mark)
    change_list.change_from_json = counting_change


def count_file_operations():
    """Thousands alike in a row count as a few."""
    last, repeats = None, 0

    def hook(event, values):
        nonlocal last, repeats
        writes = event == "open" and values[2] & (os.O_WRONLY | os.O_RDWR)
        if event in FILE_EVENTS or (writes and str(values[0]) != str(COUNTDOWN)):
            last, repeats = event, repeats + 1 if event == last else 0
            if repeats % 500 < 2:
                count()

    sys.addaudithook(hook)


def run_counting():
    anywhere = "kill-anywhere" in COUNTDOWN.read_text()
    (count_file_operations if anywhere else count_journal_boundaries)()
    if "gpusetup.engine.root_worker" in sys.argv:
        from gpusetup.transaction.root_worker import main
    else:
        from gpusetup.cli.main import main

        sys.executable = LAUNCHER
    main()


if __name__ == "__main__":
    run_counting()
