"""When a project's code was last really worked on. A later fix of a typo does not count."""

import os
import subprocess
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

MAX_COMMITS = 200
TIME_LIMIT = 10
# Real work is so many commits to the code within that time, or so many new files at once.
BURST_COMMITS, BURST_TIME, NEW_FILES = 3, timedelta(days=120), 5

# The repository's own settings must not make git start a program, or fetch anything.
_LOG = (
    *("git", "--no-pager", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never", "log"),
    *("--no-show-signature", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-merges"),
    *("--no-color", "--root", "--name-status", "--format=%x00%at", f"--max-count={MAX_COMMITS}"),
    *("--", "*.py", "*.ipynb"),
)


class LastWork(NamedTuple):
    day: str
    # False where the history is too short to tell work from an upload or a shallow clone.
    is_certain: bool


class _Commit(NamedTuple):
    day: date
    files: int
    new_files: int  # less those that it deletes, since a move is both


def last_work(folder: Path) -> LastWork | None:
    commits = sorted(_commits(folder), reverse=True)
    for index, commit in enumerate(commits):
        burst = [each for each in commits[index:] if commit.day - each.day <= BURST_TIME]
        is_burst = len(burst) >= BURST_COMMITS and burst[-1].day != commit.day
        if is_burst or (commit.new_files >= NEW_FILES and commit is not commits[-1]):
            return LastWork(commit.day.isoformat(), True)
    if not commits:
        return None
    largest = max(commits, key=lambda commit: commit.files)
    return LastWork(largest.day.isoformat(), False)


def _commits(folder: Path) -> list[_Commit]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:  # not run_program, which would write a log
        log = subprocess.run(
            _LOG,
            cwd=folder,
            env=environment | {"GIT_NO_LAZY_FETCH": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=TIME_LIMIT,
            check=False,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    commits = []
    for entry in log.split(b"\0")[1:]:
        seconds, *changes = entry.split(b"\n")
        kinds = [change[:1] for change in changes if change]
        days = int(seconds) // 86400 if seconds.isdigit() else 0
        if 0 < days <= (date.today() - date(1970, 1, 1)).days + 1:  # else its clock was wrong
            day = date(1970, 1, 1) + timedelta(days)
            commits.append(_Commit(day, len(kinds), kinds.count(b"A") - kinds.count(b"D")))
    return commits
