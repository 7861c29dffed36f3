"""`lock` for a project, and how `install` takes its gpusetup.lock."""

import json
import shutil
from pathlib import Path

import pytest

from gpusetup.catalog.locks import lock_as_text, read_lock
from gpusetup.install.choosing import choose
from gpusetup.install.request import Request
from support.fake_gpu import write

FIXTURE = Path(__file__).parents[1] / "fixtures/project-lock-1.json"


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "net/requirements.txt", "tensorflow==2.3.4\ntoml\n").parent


def test_a_stored_lock_is_read_and_dates_the_project(project):
    lock = read_lock(FIXTURE)
    assert lock.project_date and lock_as_text(lock) == FIXTURE.read_text()
    shutil.copy(FIXTURE, project / "gpusetup.lock")
    profile = choose(Request(project=project)).recipe.profile
    assert profile.python.resolve_before == lock.project_date


@pytest.mark.network
def test_a_lock_serves_until_the_project_changes(gpusetup, project, cached):
    path = project / "gpusetup.lock"
    assert gpusetup.json("lock", project, "--gpu", "V100")["lock"] == str(path)
    (project / "src").mkdir()
    assert not gpusetup.json("lock", "--offline", cwd=project / "src")["changed"]
    choice = choose(Request(project=project))
    assert choice.recipe.lock.parts == read_lock(path).parts and not choice.notes
    assert json.loads(path.read_text()).get("project_date") == (
        choice.recipe.profile.python.resolve_before
    )

    write(project / "requirements.txt", "tensorflow==2.3.4\ntoml\ntabulate\n")
    choice = choose(Request(project=project))
    assert "no longer covers" in choice.notes[0] and not choice.recipe.is_locked
    gpusetup("lock", "--for", project, "--offline", status=3)


def test_what_cannot_be_locked(gpusetup, project, tmp_path):
    write(project / "gpusetup.lock", "somebody else's")
    assert "in the way" in gpusetup("lock", project, status=2).stderr
    assert "only one" in gpusetup("lock", project, "--for", project, status=2).stderr
    assert (
        "for locking a project" in gpusetup("lock", tmp_path / "a.toml", "--cpu", status=2).stderr
    )
