"""A real CUDA extension in a real PyTorch stack, beside a machine's own nvcc of another release."""

import os
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.stack

EXTENSION = Path(__file__).parents[1] / "fixtures/extension"
FACTS = ["run", "--", "python", "-c", "import twice; print(twice.facts()[0])"]


@pytest.fixture
def other_nvcc(tmp_path, monkeypatch):
    """Whatever calls it fails."""
    nvcc = tmp_path / "cuda-13.0/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text("#!/bin/sh\necho 'Cuda compilation tools, release 13.0, V13.0.88'\nexit 1\n")
    nvcc.chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(nvcc.parents[1]))
    monkeypatch.setenv("PATH", f"{nvcc.parent}:{os.environ['PATH']}")


def test_it_is_built_for_the_named_gpu_and_handed_over(gpusetup, other_nvcc, tmp_path, monkeypatch):
    # Not the shared cache, which would hold these gigabytes until the last test.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(EXTENSION, tmp_path / "extension")
    stack = Path(gpusetup.json("install", "--profile", "torch26", "--nvcc")["folder"])
    added = gpusetup("add", "./extension", "--gpu", "4090", cwd=tmp_path)
    assert "twice 1.0 holds sm_89, which runs on 8.9" in added.stdout
    assert gpusetup(*FACTS).stdout == "1204\n"
    module = next(stack.glob("env/lib/*/site-packages/twice.*.so"))
    held = gpusetup("run", "--", "cuobjdump", "--list-elf", module).stdout
    assert {line.rpartition(".sm_")[2] for line in held.splitlines()} == {"89.cubin"}
    listed = gpusetup("run", "--", "pip", "freeze").stdout
    assert "torch==2.6.0" in listed.splitlines()

    gpusetup("freeze", "-o", tmp_path / "lab.toml")
    colleague = {"HOME": tmp_path / "colleague"}
    colleague["HOME"].mkdir()
    again = gpusetup("install", "--profile", tmp_path / "lab.toml", "--offline", env=colleague)
    assert "take the wheel that was built before" in again.stderr
    assert gpusetup("run", "--", "pip", "freeze", env=colleague).stdout == listed
    assert gpusetup(*FACTS, env=colleague).stdout == "1204\n"
