from dataclasses import replace

import pytest

from gpusetup.base.errors import BadInput
from gpusetup.catalog.builds import fitting_build, name_of_build, with_build, with_framework_file
from gpusetup.catalog.loading import load_file, load_name, without_cuda
from gpusetup.catalog.locks import stored_lock
from gpusetup.model.target import Target

INDEXES = "https://download.pytorch.org/whl"
FILE = f"{INDEXES}/cu118/torch-2.0.1%2Bcu118-cp310-cp310-linux_x86_64.whl"


@pytest.mark.parametrize(
    ("name", "target", "preferred", "chosen"),
    [
        ("torch29", Target(("8.9",)), "12.6", "torch29"),
        ("torch29", Target(("6.1",)), None, "torch29-cu126"),
        ("torch27", Target(("12.0",)), None, "torch27-cu128"),
        ("torch==1.7.1", Target(("8.9",)), None, "torch1.7.1-cu110"),
        ("torch==1.12.1", Target(("8.9",)), None, "torch1.12.1-cu113"),  # 11.6 has a fault there
        ("torch==1.12.1", Target(("8.9",)), "11.6", "torch1.12.1-cu116"),
        ("torch21", Target(("8.6",), driver="470.82"), None, "torch21-cu118"),
        ("torch==1.4.0", Target(("8.9",)), None, None),
        ("jax-cuda13", Target(("7.0",)), None, "jax-cuda12"),
        ("jax==0.8.3+cu130", Target(("7.0",)), None, "jax0.8.3"),
        ("tf23", Target(("8.9",)), "11.2", None),
    ],
)
def test_the_build_that_fits(name, target, preferred, chosen):
    found = fitting_build(load_name(name), target, preferred)
    assert (found and name_of_build(found)) == chosen
    if found:
        named = load_name(chosen)
        assert (named.name, named.cuda, named.python) == (chosen, found.cuda, found.python)
        assert named.framework == found.framework


def test_another_build_keeps_the_rest_and_leads_back():
    usual = load_name("torch29")
    python = replace(usual.python, packages=("tqdm",), resolve_before="2025-12-01")
    usual = replace(usual, name="paper", python=python, notes=("a note",))
    other = with_build(usual, "13.0")
    assert other.python == replace(python, index=f"{INDEXES}/cu130")
    assert "libcudart.so.13" in other.libraries
    assert with_build(other, "12.8") == usual
    assert stored_lock(with_build(load_name("jax-cuda12"), "13"), ["wheels"]).parts


def test_a_refusal_names_the_same_releases_build_first(gpusetup):
    hint = gpusetup.json("plan", "-p", "torch27", "--gpu", "RTX 5090", status=3)["hint"]
    assert hint.index("--profile torch27-cu128") < hint.index("--profile torch28")
    assert "CUDA 12.8" in gpusetup("plan", "-p", "torch27-cu128", "--gpu", "RTX 5090").stdout


def test_a_file_gives_cuda_python_and_the_index_of_its_torchvision(tmp_path):
    path = tmp_path / "lab.toml"
    path.write_text(f'[framework]\nrequirements = ["torch @ {FILE}", "torchvision"]\n')
    for profile in (load_file(path), with_framework_file(load_name("torch20"), FILE)):
        assert (profile.cuda.version, profile.python.version) == ("11.8", "3.10")
        assert (profile.python.index, profile.libraries) == (f"{INDEXES}/cu118", ())
        assert without_cuda(profile).framework.requirements == (f"torch @ {FILE}", "torchvision")


def test_a_cuda_that_the_index_does_not_have_is_a_mistake(tmp_path):
    path = tmp_path / "lab.toml"
    path.write_text(f'extends = "torch29"\ncuda.version = "12.8"\npython.index = "{INDEXES}/cu126"')
    with pytest.raises(BadInput, match=r"is for CUDA 12\.6"):
        load_file(path)
