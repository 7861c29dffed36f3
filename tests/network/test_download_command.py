"""Downloads as `gpusetup install` shows them, and as signals end them."""

import json
import os
import pty
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from support.command import EXECUTABLE
from support.remote_files import publish
from support.server import Exchange

# The file is no runfile, so an install that has fetched it fails in the next step.
FETCHED = "Downloaded and checked 1 file"


@pytest.fixture
def install(files, tmp_path):
    """The arguments that install a toolkit of 40 MB, which only a mirror has."""
    runfile = publish(files, "cuda.run", 40_000_000)
    profile = tmp_path / "own.toml"
    profile.write_text(
        f'[cuda]\nversion = "11.4"\nconda = []\nurl = "{runfile.place}"\n'
        f'sha256 = "{runfile.sha256}"\nsize = {runfile.size}\n'
    )
    return ["install", "--profile", profile, "--user", "--yes"]


@contextmanager
def started(arguments, server, stderr=subprocess.PIPE):
    with subprocess.Popen(
        [EXECUTABLE, *arguments, "--mirror", server.url],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def stalls_after(count):
    return lambda exchange: exchange.send_file(at_most=count, then=Exchange.stall)


def changed(home):
    kept = (home / ".cache", home / ".local/state")
    found = (path for path in home.rglob("*") if not path.is_dir())
    return [path for path in found if not any(map(path.is_relative_to, kept))]


def test_an_unreachable_host_gets_the_hint(gpusetup, install, home):
    data = gpusetup.json(*install, status=1)
    assert "http://127.0.0.1:9/compute/cuda.run: connection refused" in data["error"]
    assert all(option in data["hint"] for option in ("--user", "--mirror", "--from"))
    assert not changed(home)


def test_from_a_folder(gpusetup, install, files):
    result = gpusetup(*install, "--from", files / "compute", status=None)
    assert "Checked 1 file from this machine" in result.stderr


@pytest.mark.parametrize("mirror", ["ann:secret@host", "http://ann:secret/x@host", "host/path"])
def test_a_malformed_mirror_is_refused_without_its_password(gpusetup, mirror):
    result = gpusetup("plan", "--json", env={"GPUSETUP_MIRROR": mirror}, status=2)
    assert "not a valid address" in result.stderr
    assert "secret" not in result.stdout + result.stderr


@pytest.mark.slow
def test_plain_lines_then_kill_9_then_a_resume(gpusetup, install, server, home):
    server.always = stalls_after(6_000_000)
    with started(install, server) as process:
        line = next(line for line in process.stderr if " left" in line)
        assert re.fullmatch(r"  Downloading: \d+ MB of 40 MB, \d+ [kM]B/s, .* left .*\n", line)
        while "24 MB" not in line and "23 MB" not in line:
            line = next(process.stderr)
    note = json.loads(next(home.glob(".cache/gpusetup/files/*/*.ranges")).read_text())
    assert sum(end - position for position, end in note["ranges"]) < 26_000_000
    server.requests.clear()
    server.always = Exchange.send_file
    result = gpusetup(*install, env={"GPUSETUP_MIRROR": server.url}, status=None)
    assert int(re.search(rf"{FETCHED}: (\d+) MB", result.stderr)[1]) <= 26
    assert not any(request.range.startswith("bytes=0-") for request in server.requests)


@pytest.mark.slow
@pytest.mark.parametrize("stall", [Exchange.stall, stalls_after(100)], ids=["answer", "body"])
def test_ctrl_c_does_not_wait_for_a_stalled_server(install, server, home, stall):
    server.always = stall
    with started(install, server) as process:
        assert server.stalled.wait(60)
        process.send_signal(signal.SIGINT)
        # The stall would last until the test ends, and its time limit is 20 s.
        assert process.wait(10) != 0
        assert "Traceback" not in process.stderr.read()
    assert not changed(home)


@pytest.mark.slow
@pytest.mark.parametrize("columns", [70, 0])
def test_a_terminal_gets_one_bar(install, server, columns, monkeypatch):
    def slowly(exchange):
        time.sleep(0.5)
        exchange.send_file()

    monkeypatch.setenv("TERM", "xterm")
    server.first, server.always = [Exchange.send_file], slowly
    ours, theirs = pty.openpty()
    if columns:
        subprocess.run(["stty", "rows", "24", "cols", str(columns)], stdin=theirs, check=True)
    shown = b""
    with started(install, server, theirs), suppress(OSError):
        os.close(theirs)
        while FETCHED.encode() not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    display = shown.decode().partition("Downloading")[2].partition(FETCHED)[0]
    display = re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", display)
    assert "\n" not in display
    assert re.search(r"\d+% .*\d+ MB of 40 MB, \d+ [kM]B/s, \d+ s left", display)
    assert max(map(len, display.split("\r"))) < (columns or 80)
