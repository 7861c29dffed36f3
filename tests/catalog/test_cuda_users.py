"""Stacks with no framework: what is chosen, and what the hook does for them."""

import sys

import pytest

from gpusetup.base.rendering import render
from gpusetup.catalog import consistency
from gpusetup.catalog.cuda_users import is_cuda_user, is_replaced_by_build, profile_for_cuda_users
from gpusetup.catalog.fit import check_fit
from gpusetup.catalog.requirement import parse
from gpusetup.model.target import Target
from support.command import run
from support.fake_gpu import needs_gcc, write

V100 = Target(("7.0",), ("V100",), "535")
H100 = Target(("9.0",), ("H100",), "580")


def chosen(text, date=None, target=V100):
    return profile_for_cuda_users([parse(each) for each in text.split()], date, target)


def test_other_packages_get_none():
    assert chosen("numpy onnxruntime") is None
    assert is_cuda_user("faster-whisper") and not is_cuda_user("onnxruntime")


@pytest.mark.parametrize(
    ("packages", "date", "target", "cuda", "cudnn", "bound"),
    [
        ("cupy-cuda12x onnxruntime-gpu", None, V100, "12.8", "9", "onnxruntime-gpu>=1.24,<1.27"),
        ("onnxruntime-gpu", None, H100, "13.0", "9", "onnxruntime-gpu>=1.29"),
        ("onnxruntime-gpu", "2024-03-01", V100, "11.8", "8", "onnxruntime-gpu>=1.17,<1.19"),
        ("onnxruntime-gpu==1.16.3", None, H100, "11.8", "8", "onnxruntime-gpu>=1.15,<1.17"),
        ("onnxruntime-gpu>1.19.0,<1.20", "2022-01-01", V100, "12.2", "9", None),
        ("cupy-cuda12x onnxruntime-gpu", "2024-03-01", V100, "12.2", "9", None),
        ("cupy-cuda11x onnxruntime-gpu", None, H100, "11.8", "8", "onnxruntime-gpu>=1.17,<1.19"),
        ("cupy-cuda12x", "2023-06-01", Target(("12.0",)), "12.8", None, None),
        ("faster-whisper", None, V100, "12.8", None, "ctranslate2>=4.9"),
        ("faster-whisper", "2024-05-01", V100, "12.2", "8", "ctranslate2>=4.0,<4.5"),
        ("faster-whisper==0.9.0", None, V100, "11.8", "8", "ctranslate2>=3.19,<4.0"),
        ("faster-whisper", None, Target(("7.0",), driver="470"), "11.8", "8", None),
        # Later releases have only PTX for it, which this driver cannot compile.
        ("ctranslate2", None, Target(("9.0",), driver="535"), "12.2", "9", None),
    ],
)
def test_what_is_chosen(packages, date, target, cuda, cudnn, bound):
    profile = chosen(packages, date, target)
    consistency.check(profile)
    assert (profile.cuda.version, profile.cudnn and profile.cudnn.version[0]) == (cuda, cudnn)
    assert (f"libcudnn.so.{cudnn}" in profile.libraries) == bool(cudnn)
    assert bound in (None, *profile.python.prefer)
    assert profile.evidence and not profile.notes and not check_fit(profile, target).problems


def test_cupys_source_gives_way_to_a_build():
    assert is_replaced_by_build("cupy") and not is_replaced_by_build("cupy-cuda12x")
    assert "cupy-cuda11x" in chosen("cupy==11.2.0").python.packages
    assert chosen("cupy cupy-cuda11x").cuda.version == "11.8"


def test_pins_that_cannot_be_served_are_kept_and_told():
    profile = chosen("onnxruntime-gpu==1.30.0")
    assert "no code for V100" in profile.notes[0] and check_fit(profile, V100).problems
    assert "only one" in chosen("cupy-cuda11x onnxruntime-gpu==1.20.0").notes[0]
    assert chosen("onnxruntime-gpu==1.4.0").python.prefer == ()


@needs_gcc
@pytest.mark.parametrize("module", ["cupy", "onnxruntime", "ctranslate2"])
def test_the_hook_loads_the_libraries_before_the_import(tmp_path, module):
    library, source = tmp_path / "libcublas.so.99", write(tmp_path / "empty.c", "")
    run(["gcc", "-shared", f"-Wl,-soname,{library.name}", source, "-o", library])
    values = {"opened_by_name": [], "defaults": {}, "xla": None, "framework": None}
    write(tmp_path / "hook.py", render("stack_hook.py", libraries=[str(library)], **values))
    write(tmp_path / f"{module}.py", f"import ctypes; ctypes.CDLL({library.name!r})")
    write(tmp_path / "nvidia/cuda_runtime/include/cuda_fp16.h", "")
    code = f"import hook, os, {module}; print(os.environ.get('CUDA_PATH', ''))"
    said = run(["env", "-i", sys.executable, "-c", code], cwd=tmp_path).stdout.strip()
    assert said == (str(tmp_path / "nvidia/cuda_runtime") if module == "cupy" else "")
