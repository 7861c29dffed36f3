"""What the first release's own command made is listed, undone and installed by today's."""

import pytest

from support import debs
from support.command import Gpusetup, run
from support.debs import Deb

SYSTEM = ("--profile", "/srv/old.toml", "--system")
NEW_FORMS = ["link", "shell", "proof"]  # all that an install has to do: no part is rebuilt
WITH_PYTHON = ["origins", *NEW_FORMS]


@pytest.fixture
def released(released_executable):
    return Gpusetup(executable=released_executable)


def work_in(result):
    return [step["id"] for step in result["steps"] if step["status"] != "unchanged"]


def test_a_users_stack(released, gpusetup, cached, tiny, home):
    (home / ".bashrc").write_text("alias l=ls\n")
    made = released.json("install", "--profile", tiny)
    assert gpusetup.json("list")["stacks"] == released.json("list")["stacks"] != []
    assert work_in(gpusetup.json("plan", "--profile", tiny)) == WITH_PYTHON

    released("uninstall", "--profile", "tiny", "--yes")
    gpusetup("undo", "--yes")
    assert run([made["python"], "-c", "import six; print(six.__version__)"]).stdout == "1.16.0\n"
    gpusetup("uninstall", "--profile", "tiny", "--yes")
    assert (home / ".bashrc").read_text() == "alias l=ls\n"


def test_a_users_stack_is_brought_up_to_date(released, gpusetup, cached, tiny):
    freeze = [released.json("install", "--profile", tiny)["python"], "-m", "pip", "freeze"]
    assert work_in(gpusetup.json("install", "--profile", tiny)) == WITH_PYTHON
    assert work_in(gpusetup.json("install", "--profile", tiny)) == []
    assert run(freeze).stdout == "six==1.16.0\n"

    gpusetup("undo", "--yes")
    assert work_in(gpusetup.json("plan", "--profile", tiny)) == WITH_PYTHON


def test_its_install_is_undone_after_its_block_was_rewritten(
    released, gpusetup, cached, tiny, home
):
    (home / ".bashrc").write_text("alias l=ls")
    released("install", "--profile", tiny)
    assert "Backed up" not in gpusetup("use", "tiny").stdout
    assert 'export PATH="$HOME/' in (home / ".bashrc").read_text()
    gpusetup("undo", "--yes")
    assert (home / ".bashrc").read_text() == "alias l=ls" and not (home / ".profile").exists()


def test_a_system_stack_that_purged_an_older_toolkit(released_executable, machine):
    debs.runfile_toolkit(machine, "9.0.176")
    before = machine.state()
    machine.gpusetup_as("alice", executable=released_executable)("install", *SYSTEM, "--yes")
    assert not machine.exists("/usr/local/cuda-9.0")

    [stack] = machine.alice.json("list")["stacks"]
    assert (stack["scope"], stack["versions"]["cuda"]) == ("system", "10.1.243")
    assert work_in(machine.alice.json("plan", *SYSTEM)) == NEW_FORMS
    # It kept no record of what the runfile wrote outside the toolkit.
    assert "etc/ld.so.conf.d/cuda-10-1.conf" in machine.alice("undo", "--yes").stdout
    assert machine.sh("find /home/alice/.local/state -path '*/kept/*' -type f") == ""
    machine.alice("clean", "--yes")
    assert machine.state() == before


def test_a_purge(released_executable, machine):
    debs.runfile_toolkit(machine, "10.1.243")
    packages = [*debs.nvidia_toolkit("11.4"), *debs.nvidia_shared(), Deb("libcudnn8")]
    debs.install(machine, packages, manual=["cuda-toolkit-11-4", "libcudnn8"])
    machine.sh("echo 'export PATH=/usr/local/cuda/bin:$PATH' >> ~/.bashrc", user="alice")
    before = machine.state(), debs.package_state(machine)
    gone = machine.gpusetup_as("alice", executable=released_executable).json("purge", "--yes")
    assert "libcudnn8" in gone["packages"] and not machine.exists("/usr/local/cuda-10.1")

    assert "restore /usr/local/cuda-10.1" in machine.alice("undo", "--yes").stderr
    assert (machine.state(), debs.package_state(machine)) == before


def test_a_bundle(released, gpusetup, cached, tiny, tmp_path):
    released("bundle", "--profile", tiny, "-o", tmp_path / "old.tar")
    empty_cache = {"XDG_CACHE_HOME": tmp_path / "cache"}
    made = gpusetup.json("install", "--from", tmp_path / "old.tar", "--offline", env=empty_cache)
    assert run([made["python"], "-c", "import six; print(six.__version__)"]).stdout == "1.16.0\n"
