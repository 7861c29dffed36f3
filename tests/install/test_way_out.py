"""After damage, a full disk, a kill or a move, a command says what to do, and that works."""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import debs
from support.command import run
from support.dying import RECOVER, meets_fate

OLD = ("--profile", "/srv/old.toml", "--system", "--yes")
ROOTLESS = ("--profile", "/srv/new.toml", "--user")
TOOLKIT = "/usr/local/cuda-10.1"


def finding_ids(gpusetup, **options):
    return {each["id"] for each in gpusetup.json("doctor", status=None, **options)["findings"]}


@pytest.fixture
def stack(gpusetup, cached, tiny):
    return Path(gpusetup.json("install", "-p", tiny)["folder"])


@pytest.mark.parametrize("cure", ["retry", "give up"])
def test_one_change_that_cannot_be_reverted(machine, cure):
    before = machine.state()
    machine.alice("install", *OLD)
    machine.sh(f"mount -t tmpfs tmpfs {TOOLKIT}/include; echo mine > {TOOLKIT}/include/data")
    failed = machine.alice.json("undo", "--yes", status=1)
    assert f"mounted at {TOOLKIT}/include" in failed["error"] and "--give-up" in failed["hint"]
    left = {path for path, _ in machine.state() - before - machine.packages()}
    assert {path for path in left if not path.startswith("/var/lib/gpusetup")} == {
        path for path in left if path.startswith(TOOLKIT)
    }
    assert machine.packages() <= before and "stuck-run" in finding_ids(machine.alice)

    assert "--give-up" in machine.alice("clean", "--yes").stderr
    machine.alice("install", *ROOTLESS)
    machine.alice("undo", "--yes")
    if cure == "give up":
        assert f"do not remove {TOOLKIT}" in machine.alice("undo", "--give-up", status=3).stderr
        machine.alice("undo", "--give-up", "--yes")
        assert machine.sh(f"cat {TOOLKIT}/include/data") == "mine\n"
    else:
        machine.sh(f"umount {TOOLKIT}/include")
        machine.alice("undo", "--yes")
        assert machine.state() == before
    last = machine.alice("undo")
    assert (last.stdout, last.stderr) == ("Nothing to undo.\n", "")


@pytest.mark.parametrize("unfinished", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [("changes.jsonl", b"\0\0\0\n"), ("changes.jsonl", b""), ("about.json", b'{"form')],
)
def test_a_damaged_journal(gpusetup, stack, home, name, content, unfinished):
    [journal] = (home / ".local/state/gpusetup/journal").iterdir()
    (journal / name).write_bytes(content)
    (journal / "held/only-copy").write_text("mine")
    if unfinished:
        (journal / "open").touch()
        assert name in gpusetup("use", "tiny").stderr
    refused = gpusetup.json("undo", "--yes", status=3)
    assert f"{journal.name}/{name} is" in refused["error"] and "--give-up" in refused["hint"]
    gpusetup("undo", "--give-up", "--yes")
    assert list(home.glob(".local/state/gpusetup/kept/**/only-copy"))
    assert gpusetup("uninstall", "--yes").stderr.count("warning") == 0 and not stack.exists()


@pytest.mark.parametrize("content", ['{"format": 1, "na', '{"format": 1}'])
def test_a_damaged_stack_record(gpusetup, stack, tiny, content):
    (stack / "stack.json").write_text(content)
    tiny.unlink()
    said = [gpusetup("list").stdout, gpusetup("run", "--", "true", status=2).stderr]
    said += [gpusetup("env", "tiny", status=2).stderr, gpusetup("doctor", status=1).stdout]
    for text in (" ".join(text.split()) for text in said):
        assert "tiny/stack.json is" in text and "gpusetup install --profile tiny" in text
    assert gpusetup.json("plan")["profile"] == "tiny"
    gpusetup("install", "--profile", "tiny")
    gpusetup("run", "--", "python", "-c", "import six")


def test_uninstall_names_the_processes_that_use_the_stack(gpusetup, stack):
    command = [stack / "env/bin/python", "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        assert f"python (process {running.pid})" in gpusetup("uninstall", status=3).stderr
        running.communicate(b"\n")
    assert "in use" not in gpusetup("uninstall", "--dry-run").stdout


@pytest.mark.network
def test_uninstall_on_a_full_disk(machine, tiny):
    machine.sh("""
        mount -t tmpfs -o size=600m,mode=755 tmpfs /home; install -d -o alice /home/alice
        echo 'alias l=ls' > /home/alice/.bashrc; chown alice: /home/alice/.bashrc
    """)
    shutil.copy(tiny, machine.path("/srv"))
    stack = machine.alice.json("install", "-p", "/srv/tiny.toml")["folder"]
    machine.sh(f"echo mine > {stack}/env/notes; cat /dev/zero > ~/filler || true", user="alice")
    machine.alice("uninstall", "--yes")
    assert not machine.exists(stack) and machine.sh("cat /home/alice/.bashrc") == "alias l=ls\n"
    machine.sh("rm /home/alice/filler")
    machine.alice("undo", "--yes", "--offline")
    assert machine.sh(f"cat {stack}/env/notes") == "mine\n"


@pytest.mark.parametrize("placement", [(), ("--prefix", "/srv/stacks")], ids=["home", "prefix"])
def test_the_same_uninstall_finishes_one_that_was_killed(machine, placement):
    before = machine.state()
    for boundary in itertools.count(0, 4):
        folder = machine.gpusetup.json("install", *ROOTLESS, *placement)["folder"]
        uninstall = ("uninstall", "-p", "new", "--yes")
        if not meets_fate(machine, boundary, *uninstall, fate="kill-anywhere"):
            break
        said = machine.gpusetup(*uninstall, status=None)
        # Killed as it let go of its lock, it had nothing left to do.
        assert said.returncode == 0 or "No stack called new" in said.stderr, said.stderr
        assert said.returncode == 0 or not machine.sh("find ~/.local/state -name open")
        assert machine.state() == before and not machine.exists(folder), boundary
    assert boundary > 20 and machine.sh("find /srv -name '.gpusetup-discarded*'") == ""


def test_a_copied_home_leaves_the_old_one_alone(gpusetup, stack, home, tmp_path):
    gpusetup("run", "--", "pip", "install", "-q", "tabulate==0.8.9")
    run(["cp", "-a", home, copy := tmp_path / "new home"])
    there, listing = {"HOME": copy}, ["find", home, "-printf", "%p %T@ %s\n"]
    before = run(listing).stdout
    assert "copied or moved" in gpusetup("undo", "--yes", env=there, status=3).stderr
    assert "copied" in gpusetup("run", "--", "true", env=there, status=1).stderr
    assert "stack-moved" in finding_ids(gpusetup, env=there)

    gpusetup("install", env=there)
    script = run(["bash", "-ic", 'cat "$(command -v tabulate)"; tabulate --help'], env=there).stdout
    assert str(copy) in script and str(home) not in script
    gpusetup("uninstall", "--yes", env=there)
    gpusetup("clean", "--yes", env=there | {"XDG_CACHE_HOME": copy})
    assert run(listing).stdout == before


def test_a_moved_home_is_repaired_whole(machine):
    machine.sh("mkdir -p ~/.local/share", user="alice")
    before, there = machine.state(), {"HOME": "/home/moved"}
    machine.alice("install", *OLD)
    machine.sh("mv /home/alice /home/moved")
    assert "stack-moved" in finding_ids(machine.alice, env=there)
    machine.alice("install", "--yes", env=there)
    assert machine.alice.json("list", env=there)["stacks"][0]["default"]
    assert machine.alice.json("plan", env=there)["changed"] is False
    leads_back = "grep -rl /home/alice /home/moved/{.bashrc,.local/share} /var/lib/gpusetup/parts"
    assert machine.sh(f"{leads_back} || true; find /home/moved -xtype l") == ""

    machine.alice("uninstall", "--yes", env=there)
    machine.alice("clean", "--yes", env=there)
    machine.sh("mv /home/moved /home/alice")
    assert machine.state() == before


@pytest.mark.parametrize("command", [("install", *OLD), ("uninstall", "-p", "old", "--yes")])
def test_another_users_run_between_the_two_halves_of_a_commit(machine, command):
    machine.sh("mv /usr/bin/dpkg /usr/bin/dpkg.hidden")  # which would take most of the time
    machine.add_user("bob")
    bob, stack = machine.gpusetup_as("bob"), "/root/.local/share/gpusetup/stacks/old/stack.json"
    opposite = ("undo", "--yes") if command[0] == "install" else ("install", *OLD)

    def start_over():
        if machine.exists(stack) == (command[0] == "install"):
            machine.gpusetup(*opposite)

    start_over()
    meets_fate(machine, 1000, *command)
    boundaries, outcomes = 1000 - int(machine.sh("cat /run/countdown").split()[0]), set()
    for boundary in range(boundaries - 6, boundaries):
        start_over()
        assert meets_fate(machine, boundary, *command)
        debs.runfile_toolkit(machine, "12.8.0")
        if bob("purge", "--only=12.8", "--yes", status=None).returncode:
            bob("purge", "--only=12.8", "--yes")
        machine.run(RECOVER)
        outcomes.add((machine.exists(stack), machine.exists(TOOLKIT)))
    assert outcomes == {(True, True), (False, False)}
    assert not machine.sh("find /var/lib/gpusetup ~/.local/state -name open -o -path '*/kept/*'")


def test_a_read_only_folder_of_the_users_is_no_obstacle(machine):
    folder = machine.alice.json("install", *ROOTLESS)["folder"]
    frozen = f"mkdir {folder}/frozen; echo mine > {folder}/frozen/a; chmod -R a-w {folder}/*/"
    machine.sh(frozen, user="alice")
    machine.alice("uninstall", "--yes")
    assert os.path.basename(machine.sh("find /home/alice/.local/state/*/kept -type f")) == "a\n"
    machine.alice("undo", "--yes")
    assert machine.sh(f"cat {folder}/frozen/a") == "mine\n"
    assert machine.sh("find /home/alice/.local/state/gpusetup -path '*/kept/*'") == ""
