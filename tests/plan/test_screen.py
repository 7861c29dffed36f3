"""What a plan shows on a terminal of 24 lines and 80 columns, and what it says of other runs."""

import os
import subprocess
import sys

import pytest

from gpusetup.base import folders
from gpusetup.base.run_lock import run_lock
from gpusetup.cli.plan_layout import Line, Need, abridged
from gpusetup.transaction.current_run import current_run
from support.command import EXECUTABLE
from support.terminal import converse


def rows_of(screen):
    return sum(max(-(-len(line) // 80), 1) for line in screen.splitlines())


@pytest.mark.parametrize("options", [["-p", "tf23", "--user"], [], ["-p", "torch"]])
def test_the_plan_and_its_question_fit(options):
    status, screen = converse([EXECUTABLE, "install", *options], "n")
    shown = screen[: screen.index("Go ahead?") + 1]
    assert status == 3 and rows_of(shown) <= 24
    assert all(len(line) <= 80 for line in shown.splitlines() if "/" not in line)
    assert "~/.bashrc" in shown and ">>> gpusetup" not in shown and "uv pip" not in shown


def test_a_project_with_many_packages_fits_and_verbose_has_all(gpusetup, tmp_path):
    names = [f"package-number-{n}" for n in range(40)]
    (tmp_path / "requirements.txt").write_text("\n".join(["timm", "transformers==4.15.0", *names]))
    screen = converse([EXECUTABLE, "plan", "--for", tmp_path])[1]
    assert rows_of(screen) <= 22 and "Your packages: " in screen and "36 more" in screen
    whole = gpusetup("plan", "--for", tmp_path, "--verbose").stdout
    assert all(text in whole for text in (*names, ">>> gpusetup", "uv pip install"))


def test_what_root_runs_is_always_shown(gpusetup):
    plan = gpusetup.json("plan", "-p", "tf23", "--system")
    commands = next(step["details"] for step in plan["steps"] if step["id"] == "toolkit")
    assert "--toolkit" in commands[0]
    assert commands[0] in gpusetup("plan", "-p", "tf23", "--system").stdout


def test_what_is_left_out_is_owned_up_to():
    lines = [*[Line("needed")] * 20, *(Line(f"note {n}", Need.NOTE) for n in range(5))]
    assert [line.text for line in abridged(lines)[20:]] == ["note 0", "--verbose shows the rest."]


def test_a_scripts_default_is_not_called_the_users_wish(gpusetup):
    plan = gpusetup("plan", "-p", "tf23", "--user", "--scope-set-by=install.sh").stdout
    assert "Scope: user, as that is install.sh's default." in plan


def test_a_run_in_another_terminal_is_not_called_an_earlier_one(gpusetup):
    journal = folders.state() / "journal/20260101-000000-1"
    journal.mkdir(parents=True)
    (journal / "open").touch()
    said = []

    def look():
        said.append(gpusetup("plan", "-p", "tf23", "--user").stdout)
        return "n"

    look()
    journal.rename(journal.with_name("aside"))
    converse([EXECUTABLE, "install", "-p", "tf23", "--user"], lambda: _with(journal, look))
    assert "An earlier run has not ended" in said[0] and "is running" not in said[0]
    assert "Another gpusetup is running (process " in said[1] and "earlier run" not in said[1]


def _with(journal, look):
    journal.with_name("aside").rename(journal)
    return look()


def test_the_lock_of_a_killed_run_is_no_run():
    with run_lock(lock := folders.state() / "lock", print):
        ended = subprocess.Popen([sys.executable, "-c", ""])
        ended.wait()
        lock.write_text(f"{os.uname().nodename} {ended.pid}")
        assert current_run() is None
        lock.write_text("node7 12")
        assert "on node7" in current_run()
