"""The compiled packages of any environment, judged from their files."""

import json

import pytest

from gpusetup.host import symbols
from support.command import run
from support.extensions import FUNCTION, KERNELS, binary, calling, extension, torch
from support.fake_gpu import Environment, library, needs_gcc, write

pytestmark = needs_gcc
TORCH = ["libtorch.so"]


@pytest.fixture
def built(tmp_path):
    return tmp_path / "built"


@pytest.fixture
def environment(tmp_path, built):
    made = Environment(tmp_path / "my env")
    torch(made, built)
    return made


@pytest.fixture
def doctor(gpusetup, environment):
    def findings(*options, notes=False, **variables):
        arguments = ("doctor", "--python", environment.python, *options)
        found = gpusetup.json(*arguments, env=variables, status=None)["findings"]
        kept = (each for each in found if each["package"] and (notes or each["severity"] != "info"))
        return {(each["id"], each["package"]): each for each in kept}

    return findings


def imports(environment, module):
    return run([environment.python, "-c", f"import {module}"], status=None).returncode == 0


def test_a_symbol_of_another_torch_agrees_with_the_loader(environment, built, doctor):
    extension(environment, built, "fits", source=KERNELS + calling("at_add"), links=TORCH)
    extension(environment, built, "flash-attn", "2.5.0", KERNELS + calling("at_gone"), TORCH)
    weak = "__attribute__((weak)) " + calling("at_gone") + '__asm__(".globl never_used");'
    extension(environment, built, "careful", source=KERNELS + weak, links=TORCH)
    loads = {name: imports(environment, name) for name in ("fits", "flash_attn", "careful")}
    assert loads == {"fits": True, "flash_attn": False, "careful": True}
    finding = (found := doctor())["extension-mismatch", "flash-attn"]
    assert {id for id, _ in found} <= {"extension-mismatch", "nvcc-mismatch"}
    assert {package for id, package in found if id == "extension-mismatch"} == {"flash-attn"}
    assert "at_gone" in finding["cause"] and "another PyTorch than 2.6.0" in finding["cause"]
    assert finding["fix"].endswith("--no-binary flash-attn flash-attn==2.5.0`.")
    assert not finding["fixable"]


def test_the_other_cxx_abi_is_named(environment, built, doctor):
    symbol = "_ZN3c106detail14torchCheckFailEPKcS2_jRKNSt7__cxx1112basic_stringIcEE"
    extension(environment, built, "ops", source=KERNELS + calling(symbol), links=TORCH)
    assert "_GLIBCXX_USE_CXX11_ABI=1" in doctor()["extension-mismatch", "ops"]["cause"]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_both_kinds_of_hash_table(tmp_path, style):
    names = [f"function_{n}" for n in range(300)]
    source = "".join(map(FUNCTION.format, names)) + calling("elsewhere")
    file = library(tmp_path / "a.so", source, needs=[f"-Wl,--hash-style={style}"])
    asked = [name.encode() for name in (*names, "function_300", "elsewhere")]
    assert symbols.not_defined_in(file, asked) == {b"function_300", b"elsewhere"}
    assert symbols.undefined_symbols(file) == (b"elsewhere",)


def test_a_newer_glibc(environment, built, doctor):
    script = write(built / "versions", "GLIBC_2.99 { future; };")
    binary(built, "libm.so.6", FUNCTION.format("future"), needs=[f"-Wl,--version-script={script}"])
    extension(environment, built, "ops", source=calling("future"), links=["libm.so.6"])
    assert not imports(environment, "ops")
    assert "GLIBC_2.99" in doctor()["extension-mismatch", "ops"]["cause"]


def test_libraries_that_are_missing_and_those_that_may_be(environment, built, doctor):
    for name in ("libcudart.so.7.5", "libGLX_gone.so.1", "libnvinfer.so.10"):
        binary(built, name)
    extension(environment, built, "old-ops", links=[*TORCH, "libcudart.so.7.5"])
    extension(environment, built, "viewer", links=["libGLX_gone.so.1"])
    extension(environment, built, "faster", links=["libnvinfer.so.10"])
    choices = {
        "choosy/lib_cuda75.so": binary(built, "a.so", needs=[built / "libcudart.so.7.5"]),
        "choosy/lib_cuda124.so": binary(built, "b.so"),
        "choosy/plugin.so": binary(built, "c.so", needs=[built / "libGLX_gone.so.1"]),
        "choosy/for_macos.so": b"\xcf\xfa\xed\xfe",
    }
    environment.package("choosy", "1.0", choices)
    kernels = binary(built, "libggml-cuda.so", needs=[built / "libcudart.so.7.5"])
    main = binary(built, "libllama.so", needs=[built / "libggml-cuda.so"])
    environment.package(
        "llama", "1.0", {"llama/libggml-cuda.so": kernels, "llama/libllama.so": main}
    )
    found = {p: each for (id, p), each in doctor().items() if id != "nvcc-mismatch"}
    assert {name: each["severity"] for name, each in found.items()} == {
        "llama": "error",
        "old-ops": "error",
        "viewer": "warning",
    }
    assert "libcudart.so.7.5" in found["old-ops"]["cause"]
    assert ("extension-mismatch", "viewer") not in doctor(LD_LIBRARY_PATH=built)


def test_a_library_that_the_framework_has_loaded_is_not_missing(environment, built, doctor):
    """As with libstdc++ and torchvision for Arm, where only the Python's own folder has one."""
    binary(built, "libruntime.so")
    core = binary(built, "libtorch.so", needs=[built / "libruntime.so"], rpath=built)
    write(environment.site / "torch/lib/libtorch.so", core)
    extension(environment, built, "vision", links=[*TORCH, "libruntime.so"])
    extension(environment, built, "alone", links=["libruntime.so"])
    assert imports(environment, "vision") and not imports(environment, "alone")
    assert [package for id, package in doctor() if id == "extension-mismatch"] == ["alone"]


def test_companions_of_another_release(environment, built, doctor):
    extension(environment, built, "torchvision", "0.20.1", requires=["torch (==2.5.1)"])
    extension(environment, built, "torchaudio", "2.11.0")
    extension(environment, built, "torchcodec", "0.2.1")
    found = doctor()
    assert set(found) == {("package-conflict", "torchvision"), ("package-conflict", "torchaudio")}
    assert "'torchvision==0.21.*' torch==2.6.0`" in found["package-conflict", "torchvision"]["fix"]
    assert "'torchaudio==2.6.*'" in found["package-conflict", "torchaudio"]["fix"]


def test_conda_has_paired_its_own_builds(environment, built, doctor):
    extension(environment, built, "torchvision", "0.22.0")
    assert set(doctor()) == {("package-conflict", "torchvision")}
    for info in environment.site.glob("*.dist-info"):
        write(info / "INSTALLER", "conda")
    write(environment.site / "added.py", "")
    assert doctor() == {}


def test_a_build_from_the_frameworks_own_index_keeps_to_it(tmp_path, built, gpusetup):
    environment = Environment(tmp_path / "cpu")
    torch(environment, built, "2.6.0+cpu", cuda=None)
    binary(built, "libtorch_cuda.so")
    extension(environment, built, "torchvision", "0.21.0", links=[*TORCH, "libtorch_cuda.so"])
    found = gpusetup.json("doctor", "--python", environment.python, status=1)["findings"]
    [finding] = [each for each in found if each["package"] == "torchvision"]
    assert "for the CPU alone" in finding["cause"]
    assert "--index-url https://download.pytorch.org/whl/cpu torchvision==0.21.0" in finding["fix"]


def test_requirements_that_are_not_met(environment, built, doctor, gpusetup):
    needs = [
        "six>=2",
        "onnxruntime",
        "absent; python_version < '3'",
        "rich; extra == 'x'",
        "odd (>",
    ]
    extension(environment, built, "ops", requires=needs)
    environment.package("six", "1.16.0")
    environment.package("onnxruntime-gpu", "1.0")
    environment.package("plain", "1.0", requires=["absent"])
    environment.package("~ps", "0.9", {"left_by_pip.so": ""}, ["absent"])
    [finding] = doctor().values()
    assert finding["cause"] == "ops 1.0 needs six>=2 (not 1.16.0)."
    report = gpusetup.json("doctor", "--python", environment.python, status=1)
    notes = [each["cause"] for each in report["findings"] if each["severity"] == "info"]
    assert "plain 1.0 needs absent (missing)." in notes


def test_two_wheels_that_own_one_file(environment, built, doctor):
    torch(environment, built, requires=["nvidia-nccl-cu12==2.21.5"])
    file = "nvidia/nccl/lib/libnccl.so.2"
    wanted = {file: binary(built, "libnccl.so.2", "char padding[9000] = {1};")}
    environment.package("nvidia-nccl-cu12", "2.21.5", wanted)
    environment.package("nvidia-nccl-cu11", "2.14.3", {file: binary(built, "libnccl.so.2")})
    finding = doctor()["file-conflict", "nvidia-nccl-cu12"]
    assert finding["severity"] == "error" and "nvidia-nccl-cu11 has overwritten" in finding["cause"]
    assert "nvidia-nccl-cu11`, then" in finding["fix"] and "cu12==2.21.5`" in finding["fix"]
    environment.package("nvidia-nccl-cu12", "2.21.5", wanted)
    assert doctor()["file-conflict", "nvidia-nccl-cu12"]["severity"] == "warning"
    (environment.site / file).unlink()
    assert "is gone" in doctor()["library-damaged", "nvidia-nccl-cu12"]["cause"]


def test_an_extension_without_cuda_and_one_for_numpy_1(environment, built, doctor):
    extension(environment, built, "mmcv", "2.1.0", source="", links=TORCH)
    extension(environment, built, "torch-scatter", links=TORCH)
    for name, core in {"older": "core", "newer": "_core"}.items():
        text = f'char *a = "numpy.{core}._multiarray_umath", *b = "numpy.core._multiarray_umath";'
        extension(environment, built, name, source=text, requires=["numpy"])
    environment.package("numpy", "2.1.0")
    found = {key: each for key, each in doctor().items() if key[0] != "nvcc-mismatch"}
    assert set(found) == {("extension-without-cuda", "mmcv"), ("extension-mismatch", "older")}
    assert "`FORCE_CUDA=1 " in found["extension-without-cuda", "mmcv"]["fix"]


def test_an_editable_package_is_rebuilt_from_its_folder(environment, built, doctor, tmp_path):
    project = tmp_path / "my project"
    write(project / "ops/__init__.py", "")
    library(project / "ops/_C.so", KERNELS + calling("at_gone"), needs=[built / "libtorch.so"])
    environment.package("my-ops", "0.1", {"__editable__.my_ops-0.1.pth": str(project)})
    info = environment.site / "my_ops-0.1.dist-info"
    write(info / "top_level.txt", "ops\n")
    origin = {"url": project.as_uri(), "dir_info": {"editable": True}}
    write(info / "direct_url.json", json.dumps(origin))
    assert doctor()["extension-mismatch", "my-ops"]["fix"].endswith(f"-e '{project}'`.")
    library(project / "ops/_C.so", KERNELS + calling("at_add"), needs=[built / "libtorch.so"])
    assert ("extension-mismatch", "my-ops") not in doctor()


def test_compilers_that_cannot_build_for_it(environment, doctor, tmp_path):
    def finding(nvcc, gcc):
        write(tmp_path / "cuda/bin/nvcc", f"#!/bin/sh\necho release {nvcc}, V{nvcc}.1")
        write(tmp_path / "cuda/bin/gcc", f"#!/bin/sh\necho {gcc}")
        return doctor(notes=True, CUDA_HOME=tmp_path / "cuda", CC="").get(
            ("nvcc-mismatch", "torch")
        )

    write(environment.site / "torch/include/c10/util/C++17.h", "#if __GNUC__ < 9\n#error")
    assert finding("12.1", "12") is None
    assert "up to 12" in finding("12.1", "14")["cause"]
    assert "gcc 9 or later" in finding("12.1", "7.5.0")["cause"]
    assert finding("11.8", "11")["severity"] == "info"
    environment.package("deepspeed", "0.16.0")
    assert finding("11.8", "11")["severity"] == "warning"


def test_packages_are_imported_only_on_request(environment, built, doctor, tmp_path):
    extension(environment, built, "ops", links=TORCH)
    extension(environment, built, "crashes")
    mark = tmp_path / "imported"
    write(
        environment.site / "ops/__init__.py", f"open({str(mark)!r}, 'w'); raise OSError('no ops')"
    )
    write(environment.site / "crashes/__init__.py", "import os; os.abort()")
    assert doctor() == {} and not mark.exists()
    found = doctor("--import")
    assert "OSError: no ops" in found["package-broken", "ops"]["cause"]
    assert "crashed" in found["package-broken", "crashes"]["cause"]


@pytest.mark.parametrize("cut", [0, 5, 70, 700, 3000, 9000, -1])
def test_damaged_binaries_are_no_crash(environment, built, doctor, cut):
    extension(environment, built, "ops", source=KERNELS + calling("at_add"), links=TORCH)
    file = environment.site / "ops/_C.so"
    whole = file.read_bytes()
    write(file, whole[:cut] if cut >= 0 else whole[:700] + b"\xff" * 1500 + whole[2200:])
    found = doctor()
    assert cut < 0 or ("library-damaged", "ops") in found
    assert {package for _, package in found} <= {"ops", "torch"}
