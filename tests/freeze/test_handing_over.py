"""A real stack that pip has changed, built again in other homes."""

import shutil

import pytest

from support.command import EXECUTABLE, run
from support.remote_files import write_wheel

# A build that needs no tools: the folder has its wheel.
PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import shutil

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    shutil.copy("ext-1.0-py3-none-any.whl", wheel_directory)
    return "ext-1.0-py3-none-any.whl"
"""


def pip(python, *arguments):
    return run([python, "-m", "pip", *arguments]).stdout


@pytest.mark.stack
def test_pip_freeze_is_the_same_elsewhere(gpusetup, cached, tiny, tmp_path):
    python = gpusetup.json("install", "--profile", tiny)["python"]
    assert pip(python, "freeze") == "six==1.16.0\n"
    pip(python, "install", "six==1.17.0", "python-dateutil==2.9.0.post0")
    gpusetup("export", "-f", "requirements", "-o", listing := tmp_path / "requirements.txt")
    uv = [EXECUTABLE.with_name("uv"), "pip", "install", "--python", python, "--require-hashes"]
    run([*uv, "--no-deps", "-r", listing, "--target", tmp_path / "by uv"])
    assert (tmp_path / "by uv/dateutil").is_dir()
    pip(python, "download", "--no-deps", "--require-hashes", "-r", listing, "-d", tmp_path / "got")

    write_wheel(folder := tmp_path / "ext", "ext")
    (folder / "pyproject.toml").write_text(PYPROJECT)
    (folder / "backend.py").write_text(BACKEND)
    pip(python, "install", folder)
    frozen = gpusetup.json("freeze", "-o", tmp_path / "lab.toml")
    assert (frozen["added"].keys(), frozen["replaced"]) == (
        {"ext", "python-dateutil"},
        {"six": "1.17.0"},
    )
    colleague = {"HOME": tmp_path / "colleague"}
    colleague["HOME"].mkdir()
    done = gpusetup("install", "--profile", tmp_path / "lab.toml", env=colleague)
    assert "Resolving" not in done.stderr
    theirs = colleague["HOME"] / ".local/share/gpusetup/stacks/lab/env/bin/python"
    assert pip(theirs, "freeze") == (expected := pip(python, "freeze"))

    gpusetup("bundle", "-o", tmp_path / "tiny.tar")
    shutil.rmtree(folder)
    offline = {"HOME": tmp_path / "offline", "XDG_CACHE_HOME": tmp_path / "cache"}
    offline["HOME"].mkdir()
    made = gpusetup.json("install", "--from", tmp_path / "tiny.tar", "--offline", env=offline)
    assert pip(made["python"], "freeze") == expected
