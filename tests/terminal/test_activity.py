"""What a terminal shows while work is held back, and what it keeps afterwards."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest

from support.terminal import OnTerminal

PRELUDE = """
import os, sys, threading
from gpusetup.base import log
from gpusetup.base.activity import activity, waiting
from gpusetup.cli import output
def held():
    os.read({pipe}, 1)
"""


@pytest.fixture
def start():
    """Runs a script, in which `held()` lasts until the test calls `release()`."""
    theirs, ours = os.pipe()

    def start(script, columns=80, stdout=None, **variables):
        command = [sys.executable, "-c", PRELUDE.format(pipe=theirs) + textwrap.dedent(script)]
        env = os.environ | {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""} | variables
        streams = {"stdout": stdout} if stdout else {}
        terminal = OnTerminal(command, columns, env=env, pass_fds=[theirs], **streams)
        terminal.release = lambda: os.write(ours, b".")
        return terminal

    yield start
    os.close(ours)
    os.close(theirs)


def test_the_clock_runs_while_nothing_else_happens_and_ends_as_a_tick(start):
    with start("with activity('Install cuDNN'): held()") as terminal:
        terminal.wait_for(r". Install cuDNN \([1-9]\d* s\)")
        terminal.release()
        assert terminal.finish() == ["✓ Install cuDNN (TIME)"]


def test_messages_and_questions_stay_whole_and_inner_work_has_the_line(start):
    script = """
        with activity("Outer"):
            threading.Thread(target=log.say, args=["from a thread"]).start()
            with waiting("Inner") as inner:
                inner.detail = lambda: "3 of 7"
                held()
            held()
            output.ask("Sure?", False)
            with waiting("Too short to be seen"):
                pass
    """
    with start(script) as terminal:
        terminal.wait_for(r". Inner: 3 of 7 \(\d+ s\)")
        terminal.release()
        terminal.wait_for(r". Outer \(\d+ s\)")
        terminal.release()
        terminal.wait_for(r"Sure\? \[y/N\]: ")
        terminal.type("y\n")
        assert terminal.finish() == ["from a thread", "Sure? [y/N]: y", "✓ Outer (TIME)"]


def test_ctrl_c_leaves_a_cross(start):
    script = """
        import signal
        signal.signal(signal.SIGINT, lambda *_: sys.exit())
        with activity("Work"): held()
    """
    with start(script) as terminal:
        terminal.wait_for(r"⠙ Work .*")
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.finish() == ["✗ Work (TIME)"]


def test_a_long_text_is_cut_while_it_runs_and_whole_afterwards(start):
    script = r"with activity('Remove all of what is in \x1b[2Jthis folder of yours'): held()"
    with start(script, columns=30) as terminal:
        terminal.wait_for(r". Remove all of wh\.\.\. \(\d s\)")
        terminal.release()
        assert terminal.finish() == [
            "✓ Remove all of what is in",
            "  ?[2Jthis folder of yours",
            "  (TIME)",
        ]


def test_a_plain_locale_gets_no_unicode_and_no_color_no_colour(start):
    with start("with activity('Work'): pass", LC_ALL="C", NO_COLOR="1") as terminal:
        assert terminal.finish() == ["+ Work (TIME)"]
        assert terminal.written.isascii() and not re.search(rb"\x1b\[\d+m", terminal.written)


def test_a_dumb_terminal_gets_plain_lines_and_reminders(start):
    with start("with activity('Work', remind_every=0.1): held()", TERM="dumb") as terminal:
        terminal.wait_for(r"  Work \(\d+ s\)")
        terminal.release()
        assert terminal.finish()[0] == "Work ..." and b"\x1b" not in terminal.written


def test_stdout_stays_one_object(start):
    script = "with activity('Work'): pass\noutput.print_json({})"
    with start(script, stdout=subprocess.PIPE) as terminal:
        assert terminal.finish() == ["✓ Work (TIME)"]
        assert json.load(terminal.process.stdout) == {"schema": 1}


def test_a_download_runs_to_its_planned_total_and_says_what_was_resumed(start):
    script = """
        from gpusetup.fetch.progress import Progress
        from gpusetup.model.artifact import Artifact
        file = Artifact("wheel", "a.whl", "0" * 64, 40_000_000, "a")
        progress = Progress([file])
        progress.update(file, 10_000_000, None)
        held()
        progress.update(file, 40_000_000, None)
        held()
        progress.close(True)
    """
    with start(script) as terminal:
        terminal.wait_for(r". Downloading: 25% \S+ 10 MB of 40 MB, waiting \(\d+ s\)")
        terminal.release()
        terminal.wait_for(r". Downloading: 100% █+ 40 MB of 40 MB, finishing \(\d+ s\)")
        terminal.release()
        closing = terminal.finish()[0]
        assert closing.startswith("✓ Downloaded and checked 1 file: 30 MB of 40 MB (the rest was")


def test_a_step_shows_its_clock_and_a_failure_its_rollback(start):
    script = """
        from gpusetup.transaction.runner import locked
        from gpusetup.transaction.step import NEEDED, Step
        class Failing(Step):
            id, summary = "failing", "Do it"
            def inspect(self): return NEEDED
            def apply(self, work):
                held()
                sys.exit()
        with locked() as runner:
            runner.apply([Failing()], {"action": "install"})
    """
    with start(script) as terminal:
        terminal.wait_for(r"⠹ Do it \(\d+ s\)")
        terminal.release()
        assert terminal.finish() == [
            "✗ Do it (TIME)",
            "✓ Rolled back. Everything is as it was (TIME)",
        ]
