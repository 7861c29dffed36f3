"""Which stack a command means in a project's folder. The stacks are records alone."""

from dataclasses import replace

import pytest

from gpusetup.base import files
from gpusetup.catalog.loading import load_name
from gpusetup.model.lock import Lock
from gpusetup.records import stacks
from gpusetup.records.recipe import RECIPE, Recipe
from support.fake_gpu import write


def add_stack(name, source=None, base="tf23"):
    profile = replace(load_name(base), name=name, source=source)
    folder = stacks.own_folder() / name
    stack = stacks.Stack(name, folder, "user", profile.versions, variables={"STACK": name})
    write(folder / stacks.RECORD, files.json_bytes(stack.to_json()).decode())
    write(folder / RECIPE, files.json_bytes(Recipe(profile, Lock(), "user").to_json()).decode())
    return folder


@pytest.fixture
def project(home):
    stacks.default_link().symlink_to(add_stack("usual"))
    folder = home / 'naïve "net"'
    (folder / "src/deep").mkdir(parents=True)
    add_stack("net", folder)
    return folder


@pytest.fixture
def meant(monkeypatch):
    def in_folder(folder):
        monkeypatch.chdir(folder)
        return stacks.require_stack(None).name

    return in_folder


@pytest.mark.slow
def test_commands_mean_the_projects_stack(gpusetup, project, home):
    inside = {"cwd": project / "src/deep"}
    assert gpusetup("run", "printenv", "STACK", **inside).stdout == "net\n"
    assert gpusetup("run", "printenv", "STACK", cwd=home).stdout == "usual\n"
    assert gpusetup("run", "-p", "usual", "printenv", "STACK", **inside).stdout == "usual\n"
    for command in (["env"], ["plan"], ["uninstall", "--dry-run"]):
        assert gpusetup.json(*command, **inside)["profile"] == "net"
    assert gpusetup.json("doctor", status=1, **inside)["facts"]["stack"] == "net"
    assert gpusetup.json("verify", "--cpu", status=1, **inside)["stack"] == "net"
    gpusetup("use", status=2, cwd=home)
    assert gpusetup.json("use", **inside)["profile"] == stacks.default_stack().name == "net"


def test_the_innermost_project_wins(project, meant):
    add_stack("sub", project / "src")
    assert (meant(project), meant(project / "src/deep")) == ("net", "sub")


def test_the_gpus_stack_wins(project, meant):
    add_stack("a-cpu", project, "tf23-cpu")
    assert meant(project) == stacks.find_stack(".").name == "net"


def test_lists_count_and_profiles_do_not(project, home, meant):
    add_stack("listed", write(home / "one/requirements/dev.txt", ""))
    add_stack("lab", write(home / "two/lab.toml", ""))
    assert (meant(home / "one"), meant(home / "two")) == ("listed", "usual")


def test_a_project_in_the_home_or_above_captures_nothing_below(project, home, meant):
    add_stack("mine", write(home / "requirements.txt", ""))
    add_stack("top", home.parents[-1])
    (home / "other").mkdir()
    assert (meant(home), meant(home / "other"), meant(home.parent)) == ("mine", "usual", "usual")


def test_a_damaged_stack_does_not_give_way_to_the_default(gpusetup, project):
    (stacks.own_folder() / "net" / stacks.RECORD).write_text("{")
    assert "--profile net" in gpusetup("run", "true", status=2, cwd=project).stderr
