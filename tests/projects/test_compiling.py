"""When a project's stack gets nvcc, and what is then built."""

import pytest

from gpusetup.model.target import Target
from gpusetup.projects.profile import moved_to

A100 = Target(("8.0",), driver="550")
TORCH = "torch==2.6.0\n"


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


@pytest.mark.parametrize("start", ["", "-e ", "detectron2 @ "])
def test_a_known_repository_is_built_in_the_finished_stack(planned, start):
    address = "git+https://git.example.org/lab/Detectron2.git@v0.6"
    profile = planned({"requirements.txt": TORCH + start + address})
    assert profile.cuda.nvcc and profile.python.from_source == (f"detectron2 @ {address}",)
    assert "fvcore" in profile.python.packages and "git+" not in str(profile.python.packages)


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
