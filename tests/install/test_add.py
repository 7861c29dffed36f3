"""`add`, `remove` and `upgrade`, in a real stack that has only Python."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.command import EXECUTABLE, run
from support.package_index import PackageIndex

SETUP = """import six  # only the stack has it
from setuptools import Extension, setup
open({count!r}, "a").write("x") if "bdist_wheel" in __import__("sys").argv else None
setup(name="lab_ops", version="1", install_requires=["lab-base"],
      ext_modules=[Extension("lab_ops", ["ops.c"])])
"""
MODULE = """#include <Python.h>
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "lab_ops", "%s", -1};
PyMODINIT_FUNC PyInit_lab_ops(void) { return PyModule_Create(&definition); }
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    index = PackageIndex(tmp_path / "index")
    index.add("lab-base", "1")
    index.add("lab-plot", "1", requires=["lab-base"])
    with index.served():
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index.url)
        yield index


@pytest.fixture
def stack(gpusetup, cached, tiny, index):
    return Path(gpusetup.json("install", "-p", tiny)["folder"])


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "lab ops"
    folder.mkdir()
    (folder / "setup.py").write_text(SETUP.format(count=str(tmp_path / "builds")))
    (folder / "ops.c").write_text(MODULE % tmp_path.name)
    return folder


def contents(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.stat().st_mtime_ns for path in found}


def frozen(stack):
    said = run([stack / "env/bin/python", "-m", "pip", "freeze"]).stdout
    return re.sub(r"(?m)^lab_", "lab-", said).splitlines()


def moves(result):
    return {each["name"]: (each["before"], each["after"]) for each in result["packages"]}


def test_add_upgrade_and_remove_each_undone(gpusetup, stack, index, tiny):
    states = [contents(stack)]
    planned = gpusetup.json("add", "Lab_Plot", "--dry-run")
    assert planned["changed"] and contents(stack) == states[0]
    added = gpusetup.json("add", "Lab_Plot")
    assert moves(added) == moves(planned) == {"lab-base": (None, "1"), "lab-plot": (None, "1")}
    assert not gpusetup.json("add", "lab-plot")["changed"]
    assert not gpusetup.json("install", "-p", tiny, "--offline")["changed"]

    states.append(contents(stack))
    index.add("lab-plot", "2", "2026-01-01", requires=["lab-base", "six>=1.17"])
    index.add("lab-plot", "1.5", "2026-01-01", requires=["lab-base"])
    assert moves(gpusetup.json("upgrade")) == {"lab-plot": ("1", "1.5")}

    states.append(contents(stack))
    assert "needed by lab-plot" in gpusetup("remove", "lab-base", "-y", status=3).stderr
    gpusetup("remove", "lab-plot", status=3)  # nobody to ask
    gpusetup("remove", "lab-plot", "six", "--yes", "--offline")
    assert frozen(stack) == [] and not gpusetup.json("install", "-p", tiny)["changed"]
    for state in reversed(states):
        assert "Backed up" not in gpusetup("undo", "--yes").stdout
        assert contents(stack) == state


def test_a_package_goes_by_the_name_that_added_it(gpusetup, stack):
    assert list(moves(gpusetup.json("add", "msgpack-python"))) == ["msgpack"]
    assert list(moves(gpusetup.json("remove", "msgpack-python", "--yes"))) == ["msgpack"]
    assert "has no package" in gpusetup("remove", "msgpack-python", "--yes", status=2).stderr


def test_upgrading_what_is_newest_changes_nothing(gpusetup, stack):
    gpusetup("add", "lab-plot", "lab-base")
    assert not gpusetup.json("upgrade", "lab-plot")["changed"]


def test_additions_outlast_a_new_environment_and_pips_packages_keep_theirs(
    gpusetup, stack, index, tiny
):
    gpusetup("add", "lab-plot")
    index.add("lab-plot", "2", "2018-01-02")
    tiny.write_text(tiny.read_text().replace("1.16.0", "1.15.0"))
    gpusetup("install", "-p", tiny)
    assert frozen(stack) == ["lab-base==1", "lab-plot==1", "six==1.15.0"]

    mine = index.add("lab-mine", "1", requires=["lab-base"])
    run([stack / "env/bin/python", "-m", "pip", "install", "--no-deps", mine])
    assert moves(gpusetup.json("remove", "lab-plot", "-y")) == {"lab-plot": ("1", None)}
    assert set(moves(gpusetup.json("remove", "lab-mine", "lab-base", "-y"))) == {
        "lab-mine",
        "lab-base",
    }
    assert not gpusetup.json("install")["changed"]


def test_a_package_that_does_not_import_is_not_kept_unasked(gpusetup, stack, index):
    index.add("lab-broken", "1", code="import yaml")
    before = contents(stack)
    failed = gpusetup.json("add", "lab-broken", status=1)
    assert "No module named 'yaml'" in failed["error"] and "pyyaml" in failed["hint"].lower()
    assert contents(stack) == before
    assert "No module named 'yaml'" in gpusetup("add", "lab-broken", "--force").stdout
    assert "lab-broken==1" in frozen(stack)


def test_a_folder_is_built_once_and_a_failed_build_changes_nothing(
    gpusetup, stack, source, tmp_path
):
    says = ["run", "--", "python", "-c", "import lab_ops, lab_base; print(lab_ops.__doc__)"]
    before, files = contents(stack), sorted(source.iterdir())
    good = (source / "ops.c").read_text()
    (source / "ops.c").write_text("#include <absent.h>")
    failed = gpusetup.json("add", source, status=1)
    assert "absent.h: No such file" in failed["error"] and contents(stack) == before
    log = failed["hint"].partition("gpusetup explain '")[2].partition("'")[0]
    assert "absent.h" in gpusetup("explain", log, status=None).stdout

    (source / "ops.c").write_text(good)
    gpusetup("add", source)
    assert gpusetup(*says).stdout.strip() == tmp_path.name and sorted(source.iterdir()) == files
    assert f"lab-ops @ {source.as_uri()}" in frozen(stack)
    built = (tmp_path / "builds").read_text()
    source.rename(tmp_path / "gone")
    gpusetup("uninstall", "--yes")
    gpusetup("undo", "--yes")
    assert gpusetup(*says).stdout.strip() == tmp_path.name
    assert (tmp_path / "builds").read_text() == built
    assert set(moves(gpusetup.json("remove", source, "-y"))) == {"lab-ops", "lab-base"}


def test_upgrade_carries_a_repository_and_pips_packages_to_another_stack(
    gpusetup, stack, source, index, tmp_path
):
    git = ["git", "-C", source, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        run([*git, *arguments])
    commit = run([*git, "rev-parse", "HEAD"]).stdout.strip()
    gpusetup("add", f"git+{source.as_uri()}")
    run([stack / "env/bin/python", "-m", "pip", "install", "lab-plot"])
    before, listed = contents(stack), frozen(stack)
    assert any(line.endswith(f"@{commit}") for line in listed)

    next_one = tmp_path / "next.toml"
    next_one.write_text('[python]\nversion = "3.8"\npackages = ["six==1.15.0"]\n')
    index.add("lab-plot", "2", code="raise RuntimeError")
    gpusetup("upgrade", "--to", next_one, status=1)
    assert not stack.with_name("next").exists() and gpusetup.json("env")["profile"] == "tiny"

    index.add("lab-plot", "3")
    moved = moves(gpusetup.json("upgrade", "--to", next_one))
    assert moved == {"lab-plot": ("1", "3"), "six": ("1.16.0", "1.15.0")}
    assert contents(stack) == before and gpusetup.json("env")["profile"] == "next"
    gpusetup("run", "--", "python", "-c", "import lab_ops")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_cut_short_leaves_the_stack_as_it_was(
    gpusetup, stack, source, tmp_path, number
):
    started, before = tmp_path / "pid", contents(stack)
    hang = f"""import os, sys, time
if "bdist_wheel" in sys.argv:
    open({str(started)!r}, "w").write(str(os.getpid()))
    while not time.sleep(0.1): print("compiling")
"""
    (source / "setup.py").write_text(hang + (source / "setup.py").read_text())
    with subprocess.Popen([EXECUTABLE, "add", source], stderr=subprocess.DEVNULL) as adding:
        while not (started.exists() and started.read_text()):
            assert adding.poll() is None
            time.sleep(0.05)
        adding.send_signal(number)
    if number == signal.SIGKILL:
        assert "recovered" in gpusetup("undo", "--yes").stdout
    else:
        with pytest.raises(ProcessLookupError):
            os.kill(int(started.read_text()), 0)
    assert contents(stack) == before


def test_pips_copy_gives_way_to_the_locked_file_with_nothing_to_back_up(gpusetup, stack):
    run([stack / "env/bin/python", "-m", "pip", "install", "lab-base"])
    said = gpusetup("add", "lab-plot")
    assert "replaces pip's copy" in said.stderr and "Backed up" not in said.stdout
