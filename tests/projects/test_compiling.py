"""When a project's stack gets nvcc, and what is then built."""

import shutil
from pathlib import Path

import pytest

from gpusetup.catalog.names import short_digest
from gpusetup.install.choosing import learn_repositories
from gpusetup.model.target import Target
from gpusetup.projects.profile import moved_to, profile_for_project
from support.command import run

A100 = Target(("8.0",), driver="550")
TORCH = "torch==2.6.0\n"
SETUP = """import torch
from setuptools import setup
setup(name="lab_ops", install_requires=["fvcore", "torch<2.2"])
"""


def test_cuda_code_brings_nvcc_and_the_plan_says_which_file(planned):
    assert not planned({"requirements.txt": TORCH}).cuda.nvcc
    profile = planned({"ops/csrc/nms.cu": ""})
    assert profile.cuda.nvcc and profile.evidence[-1].file == "ops/csrc/nms.cu"
    assert moved_to(profile, "torch27").cuda.nvcc
    assert planned(cpu=True).cuda is None


def test_a_package_with_no_wheel_brings_nvcc(planned):
    profile = planned({"requirements.txt": f"{TORCH}flash_attn"}, A100)
    assert profile.cuda.nvcc and profile.python.packages == ("flash-attn",)


@pytest.mark.parametrize(
    ("package", "options", "why"),
    [
        ("flash_attn", {}, "needs Ampere"),
        ("flash_attn", {"cpu": True}, "the stack has no CUDA"),
        ("detectron2", {}, "gpusetup add git+"),
    ],
)
def test_what_cannot_be_built_is_left_out_but_still_proved(planned, package, options, why):
    profile = planned({"requirements.txt": TORCH + package, "a.py": f"import {package}"}, **options)
    assert (profile.python.packages, profile.python.imports) == ((), (package,))
    assert why in " ".join(profile.notes) and not (profile.cuda and profile.cuda.nvcc)


@pytest.fixture
def repository(tmp_path):
    """Commits files to a repository, and gives the commit."""
    folder = tmp_path / "Lab Ops.git"

    def commit(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        git = ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.org"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "More"]):
            run([*git, *arguments])
        return run([*git, "rev-parse", "HEAD"]).stdout.strip()

    commit.address = f"git+{folder.as_uri()}"
    return commit


@pytest.mark.parametrize("start", ["", "-e ", "lab_ops @ "])
def test_a_repository_that_needs_the_framework_is_built_in_the_finished_stack(
    planned, folder, repository, start
):
    first = repository({"setup.py": SETUP, "csrc/a.cu": ""})
    unread = planned({"requirements.txt": f"torch\n{start}{repository.address}"})
    assert not unread.python.from_source and learn_repositories(unread, anew=False)
    profile = planned()
    assert profile.python.from_source == (f"lab-ops @ {repository.address}@{first}",)
    assert profile.cuda.nvcc and profile.python.packages == ("fvcore",)
    assert profile.framework.version.startswith("2.1.")
    assert planned(cpu=True).python.from_source == profile.python.from_source
    declined = profile_for_project(folder, A100, False, nvcc=False)
    assert not declined.python.from_source and "left out lab-ops" in " ".join(declined.notes)

    second = repository({"README": ""})
    assert not learn_repositories(profile, anew=False) and planned() == profile
    assert learn_repositories(profile, anew=True) and second in planned().python.from_source[0]


def test_other_repositories_are_left_to_the_resolver(planned, repository):
    repository({"setup.py": "from setuptools import setup\nsetup(name='a')", "a.cu": ""})
    lines = f"{TORCH}{repository.address}\nb @ {repository.address}/absent"
    profile = planned({"requirements.txt": lines})
    learn_repositories(profile, anew=False)
    assert planned() == profile and len(profile.python.packages) == 2


def test_what_was_stored_of_repositories_still_opens(planned, folder, home):
    address = "git+https://git.example.org/lab/ops.git"
    place = home / ".local/state/gpusetup/repositories" / f"{short_digest(str(folder))}.json"
    place.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).parents[1] / "fixtures/repositories-1.json", place)
    profile = planned({"requirements.txt": TORCH + address})
    assert profile.python.from_source == (f"lab-ops @ {address}@{'a' * 40}",)


def test_an_extension_is_not_asked_for_its_needs_before_its_framework_is_there(planned, folder):
    setup = "import torch\nfrom setuptools import setup\nsetup(name='ops', install_requires=f())"
    profile = planned({"requirements.txt": f"{TORCH}./ops", "ops/setup.py": setup, "ops/a.cu": ""})
    assert profile.python.local == ((folder / "ops").as_uri(),) and not profile.python.packages


def test_no_nvcc_declines_it(gpusetup, planned, folder):
    planned({"requirements.txt": f"{TORCH}torch-scatter", "a.cu": ""})
    assert "nvcc" in [step["id"] for step in gpusetup.json("plan", "--for", folder)["steps"]]
    plan = gpusetup.json("plan", "--for", folder, "--no-nvcc")
    assert "nvcc" not in [step["id"] for step in plan["steps"]]
    assert "left out torch-scatter" in " ".join(plan["notes"])
    gpusetup("plan", "--for", folder, "--no-nvcc", "--nvcc", status=2)
