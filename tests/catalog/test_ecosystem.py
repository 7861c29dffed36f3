"""What a typed requirement means in a stack, and what its pip and its plan are told."""

from dataclasses import replace

import pytest
from packaging.requirements import Requirement

from gpusetup.base.errors import BadInput, Refused
from gpusetup.catalog.ecosystem import carried, fitted
from gpusetup.catalog.loading import catalogue_lock, load_file, load_name
from gpusetup.catalog.lock_notes import cpu_notes, date_notes
from gpusetup.catalog.locks import read_lock, stored_lock
from gpusetup.catalog.names import catalogue_names
from gpusetup.catalog.stack_bounds import stack_bounds
from gpusetup.install.steps.pins import constraints_text
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.target import Target


def fit(name, text, *gpus, packages=()):
    profile = load_name(name)
    profile = replace(profile, python=replace(profile.python, packages=packages))
    requirements, notes = fitted(Requirement(text), profile, Target(gpus))
    return requirements, " ".join(notes)


@pytest.mark.parametrize(
    ("name", "text", "meant", "note"),
    [
        ("torch26", "TorchAudio", ["torchaudio"], ""),
        ("torch26", "cupy>=13", ["cupy-cuda12x>=13"], "for CUDA 12.4"),
        ("torch216", "cupy", ["cupy-cuda13x"], ""),
        ("tf23", "cupy", ["cupy-cuda101"], ""),
        ("torch26", "sklearn", ["scikit-learn"], "retired"),
        ("torch26", "torch>=2", [], "already"),
        ("torch26", "tensorflow-cpu", ["tensorflow-cpu"], "ordinary package"),
        ("tf217", "tf_keras", ["tf-keras"], "TF_USE_LEGACY_KERAS"),
        ("tf217", "keras<3", ["tf-keras"], "TF_USE_LEGACY_KERAS"),
        ("tf217", "keras", ["keras"], ""),
        ("tf215", "keras<3", ["keras<3"], ""),
        ("tf217", "tensorflow-probability", ["tensorflow-probability", "tf-keras"], "Keras 2"),
        ("torch21", "transformers>=5", ["transformers>=5"], "warning"),
        (
            "torch26",
            "ctranslate2==4.4.0",
            ["ctranslate2==4.4.0"],
            "warning: CUDA 12.4 with cuDNN 9",
        ),
        ("torch26-cpu", "ctranslate2", ["ctranslate2"], ""),
        ("torch26", "apex @ git+https://example.org/a", ["apex @ git+https://example.org/a"], ""),
    ],
)
def test_what_is_meant(name, text, meant, note):
    requirements, notes = fit(name, text)
    assert requirements == meant
    assert note in notes


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("torch26", "torch==2.9", "upgrade --to torch29"),
        ("torch26", "torch==2.6.0+cu126", "upgrade --to torch==2.6.0+cu126"),
        ("tf217", "tensorflow-cpu", "install --cpu"),
        ("tf217", "tensorflow>=2.19", "upgrade --to tf219"),
        ("jax-cuda12", "jax[cuda13]", "never does"),
        ("jax-cuda12", "jax-cuda13-plugin", "never does"),
        ("torch26", "torchaudio==2.9.1", "upgrade --to torch29"),
        ("torch26", "xformers>=0.0.30", "upgrade --to torch27"),
        ("torch26", "torchtext", "No release of torchtext"),
        ("torch26", "cupy-cuda11x", "takes cupy-cuda12x"),
        ("torch21", "onnxruntime-gpu", "cuDNN 8"),
        ("torch26-cpu", "onnxruntime-gpu", "onnxruntime is its build for the CPU"),
        ("torch26-cpu", "flash-attn", "needs CUDA"),
        ("tf23", "numpy>=2", "numpy<1.19"),
        ("torch26", "apex", "git+https://github.com/NVIDIA/apex"),
        ("torch26", "detectron2", "Add its repository"),
    ],
)
def test_what_cannot_work(name, text, says):
    with pytest.raises((Refused, BadInput)) as raised:
        fit(name, text)
    assert says in f"{raised.value.message} {raised.value.hint}"


def test_the_gpu_counts():
    with pytest.raises(Refused, match="needs Ampere"):
        fit("torch26", "flash-attn", "7.5")
    assert fit("torch26", "flash-attn") == fit("torch26", "flash-attn", "8.9")
    assert "warning" in fit("torch26", "flash-attn", "7.5", "8.9")[1]
    assert fit("torch26", "onnxruntime-gpu", "5.2")[0] == ["onnxruntime-gpu<1.21"]


def test_a_lesser_build_of_a_module_is_refused():
    with pytest.raises(Refused, match="would overwrite onnxruntime-gpu"):
        fit("torch26", "onnxruntime", packages=("onnxruntime-gpu",))


def test_a_build_follows_the_stack_to_another_cuda():
    assert carried("cupy-cuda12x>=13", load_name("torch216")) == "cupy-cuda13x>=13"


def test_every_shipped_lock_is_within_its_bounds():
    for name in (each for each in catalogue_names() if catalogue_lock(each).exists()):
        bounds = stack_bounds(load_name(name))
        for file in read_lock(catalogue_lock(name)).files(WHEELS):
            assert file.name not in bounds or file.version in bounds[file.name].versions, name


def constraints(folder, name, *installed):
    for each in installed:
        (folder / f"lib/python3.12/site-packages/{each}.dist-info").mkdir(parents=True)
    lines = constraints_text(folder, load_name(name)).splitlines()
    return [str(Requirement(line)) for line in lines if not line.startswith("#")]


def test_pip_gets_the_same_bounds(tmp_path):
    found = constraints(tmp_path / "a", "torch26")
    assert {"torchaudio==2.6.*", "torchtext<0", "onnxruntime-gpu<1.24,>=1.19"} <= set(found)
    assert "tf-keras==2.17.0" in constraints(tmp_path / "b", "tf217")
    plugin = "jax_cuda12_plugin-0.12.1"
    assert "jax-cuda12-plugin==0.12.1" in constraints(tmp_path / "c", "jax-cuda12", plugin)
    assert "torchtext<0" not in constraints(tmp_path / "d", "torch26", "torchtext-0.18.0")


def test_a_plan_says_which_day_holds_the_packages(tmp_path):
    path = tmp_path / "lab.toml"
    path.write_text('extends = "torch26"\npython.packages = ["pandas", "six==1.16.0"]')
    [note] = date_notes(load_file(path), Lock())
    assert "Taking pandas as of 2025-02-28" in note
    assert "lock --upgrade" in note
    assert date_notes(load_file(path), read_lock(catalogue_lock("torch26"))) == []
    path.write_text(path.read_text() + "\npython.resolve_before = 2024-01-01")
    assert "python.resolve_before holds pandas" in date_notes(load_file(path), Lock())[0]


def test_a_plan_for_the_cpu_says_that_cuda_comes_along():
    def notes(name):
        return cpu_notes(load_name(name), stored_lock(load_name(name), [WHEELS]))

    [note] = notes("torch26-cpu")
    assert "GB of CUDA" in note
    assert 'python.index = "https://download.pytorch.org/whl/cpu"' in note
    assert notes("torch26") == notes("tf217-cpu") == []
