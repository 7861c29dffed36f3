"""Folders of source that are built in the finished stack."""

import json
from pathlib import Path

import pytest

from gpusetup.catalog.loading import load_file
from gpusetup.install.local.elsewhere import without_local_folders
from gpusetup.model.lock import Lock
from gpusetup.records.recipe import Recipe

SETUP = """import six  # only the stack has it
from distutils.core import setup
setup(name="demo", version="1", packages=["demo"], package_dir={"": "src"},
      install_requires=["no-such-package"], entry_points={"console_scripts": ["demo=demo:main"]})
"""
FLIT = """[build-system]
requires = ["flit_core>=3.2"]
build-backend = "flit_core.buildapi"
[project]
name = "helper"
version = "2"
description = "It helps."
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    (folder / "src/demo").mkdir(parents=True)
    (folder / "src/demo/__init__.py").write_text("def main(): print('first')\n")
    (folder / "setup.py").write_text(SETUP)
    (tmp_path / "helper").mkdir()
    (tmp_path / "helper/helper.py").touch()
    (tmp_path / "helper/pyproject.toml").write_text(FLIT)
    local = [f"-e {folder.as_uri()}", (tmp_path / "helper").as_uri()]
    (tmp_path / "mine.toml").write_text(
        '[python]\nversion = "3.8"\npackages = ["six==1.16.0", "setuptools==50.3.2"]\n'
        f"local = {json.dumps(local)}\n"
    )
    return folder


def test_the_plan_says_that_it_runs_the_build(gpusetup, project, tmp_path):
    (project / "setup.py").write_text("open('ran', 'w')")
    said = gpusetup("plan", "-p", tmp_path / "mine.toml").stdout
    assert "my project, editable: this runs its build" in said
    assert not (project / "ran").exists()


def test_another_machine_is_told_what_it_lacks(project, tmp_path):
    recipe, notes = without_local_folders(Recipe(load_file(tmp_path / "mine.toml"), Lock(), "user"))
    assert recipe.profile.python.local == () and f"{project} is left out" in notes[0]


@pytest.mark.usefixtures("cached")
def test_a_failed_build_keeps_the_stack_and_is_tried_again(gpusetup, project, tmp_path):
    (project / "setup.py").write_text("import not_there\n" + SETUP)
    failed = gpusetup.json("install", "-p", tmp_path / "mine.toml", status=1)
    assert "my project is not installed" in failed["error"] and "not_there" in failed["hint"]
    assert [step["id"] for step in failed["steps"] if step["status"] == "failed"] == ["local"]
    gpusetup("run", "--", "python", "-c", "import demo, helper")
    assert "a build failed last time" in gpusetup("plan").stdout

    (project / "setup.py").write_text(SETUP)
    gpusetup("install")
    assert gpusetup.json("install")["changed"] is False
    Path(failed["folder"], "env/lib/python3.8/site-packages/six.py").unlink()
    assert gpusetup.json("install", "--offline")["changed"] is True
    (project / "src/demo/__init__.py").write_text("def main(): print('edited')\n")
    assert gpusetup("run", "--", "demo").stdout == "edited\n"
    assert "Backed up" not in gpusetup("uninstall", "--yes").stdout
    assert (project / "src/demo/__init__.py").exists()
