"""What a build is told, what its wheel is filed under, and what `add` takes as a source."""

from dataclasses import replace

import pytest

from gpusetup.base.errors import BadInput
from gpusetup.catalog.loading import load_name
from gpusetup.catalog.locks import stored_lock
from gpusetup.host import memory
from gpusetup.install.adding.typed import read_typed
from gpusetup.install.builds import settings
from gpusetup.install.builds.contents import digest_of_source
from gpusetup.install.builds.gpus import compiler_targets, gpus_of
from gpusetup.install.builds.wanted import builds_of
from gpusetup.install.choosing import gpus_to_build_for
from gpusetup.install.request import Request
from gpusetup.model.additions import AddedSource, Additions
from gpusetup.model.target import Target
from gpusetup.records.recipe import Recipe


def recipe_of(name, *gpus, contents="a"):
    profile = load_name(name)
    added = Additions(sources=(AddedSource("ops", f"file:///ops#sha256={contents}"),))
    lock = stored_lock(profile, ["wheels"])
    return Recipe(profile, lock, "user", nvcc=True, added=added, build_for=gpus)


def test_a_wheel_is_filed_by_source_framework_and_gpu():
    recipes = [recipe_of("torch26", "8.9"), recipe_of("torch26", "8.0")]
    recipes += [recipe_of("torch25", "8.9"), recipe_of("torch26", "8.9", contents="b")]
    keys = [builds_of(recipe)[0].key for recipe in recipes]
    assert len(set(keys)) == len(keys)
    elsewhere = Additions(sources=(AddedSource("ops", "file:///other/ops#sha256=a"),))
    assert builds_of(replace(recipes[0], added=elsewhere))[0].key == keys[0]
    assert builds_of(Recipe.from_json(recipes[0].to_json()))[0].key == keys[0]


def test_with_no_gpu_known_it_builds_for_each_generation_that_the_stack_runs_on():
    assert gpus_of(recipe_of("torch26")) == ("7.0", "8.0", "9.0")
    assert gpus_of(recipe_of("torch29")) == ("7.0", "8.0", "9.0", "10.0", "12.0")


@pytest.mark.parametrize(
    ("gpus", "expected"), [((), ("8.0", "9.0")), (("7.5", "8.9"), ("8.9",)), (("7.5",), ("7.5",))]
)
def test_a_package_is_not_built_for_gpus_that_it_has_no_kernels_for(gpus, expected):
    added = Additions(sources=(AddedSource("flash-attn", "file:///flash#sha256=a"),))
    [build] = builds_of(replace(recipe_of("torch26", *gpus), added=added))
    assert build.gpus == expected


def test_a_gpu_that_nvcc_does_not_know_gets_code_that_it_can_run():
    assert compiler_targets(["8.6", "8.9", "9.0"], load_name("torch20")) == [
        "8.6",
        "8.0",
        "8.6+PTX",
    ]


@pytest.mark.parametrize(
    ("here", "named", "installed", "bundled", "expected"),
    [
        ("7.5", False, "8.0", None, "8.0"),  # a login node
        ("8.9", True, "8.0", None, "8.9"),
        ("8.6", False, None, "8.0", "8.0"),
        ("9.0", False, None, "8.0", "9.0"),
        (None, False, None, "8.0", "8.0"),
    ],
)
def test_which_gpus_a_stack_builds_for(here, named, installed, bundled, expected):
    request = Request(Target((here,) if here else ()), other_machine=named)
    recipes = (gpu and recipe_of("torch26", gpu) for gpu in (installed, bundled))
    assert gpus_to_build_for(request, load_name("torch26"), *recipes) == (expected,)


def test_jobs_go_by_the_memory_of_the_cgroup(monkeypatch, tmp_path):
    (tmp_path / "slurm/job").mkdir(parents=True)
    (tmp_path / "slurm/job/memory.max").write_text("max\n")
    (tmp_path / "slurm/memory.max").write_text("20000000000\n")
    files = {"/proc/self/cgroup": "0::/slurm/job\n", "/proc/meminfo": "MemAvailable: 500000000 kB"}
    read = memory.read_text
    monkeypatch.setattr(memory, "read_text", lambda path: files.get(path) or read(path))
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(64))
    monkeypatch.delenv("MAX_JOBS", raising=False)
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "6.1")

    told = settings.build_variables("flash-attn", ["8.6", "8.9"], load_name("torch26"))
    assert (told["MAX_JOBS"], told["FLASH_ATTN_CUDA_ARCHS"]) == ("2", "80")
    assert told["TORCH_CUDA_ARCH_LIST"] == "8.6;8.9" and settings.jobs_for("other") == 8
    monkeypatch.setenv("MAX_JOBS", "5")
    assert settings.jobs_for("flash-attn") == 5


def test_what_a_build_leaves_behind_is_no_change_of_the_source(tmp_path):
    def digest(*files):
        for name in files:
            (tmp_path / "ops" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "ops" / name).write_text(name)
        return digest_of_source.__wrapped__(tmp_path / "ops")

    first = digest("setup.py", "a.cu")
    assert digest("build/a.cpp", "ops.egg-info/PKG-INFO", "a.so", ".git/x", "v/pyvenv.cfg") == first
    assert digest("src/build/b.h") != first


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("two words", "is not a package"),
        ("./absent", "no folder or file"),
        ("ops", "both a folder here and a package"),
        ("ops/setup.py", "neither a folder, a wheel nor"),
        ("requirements.txt", "is a file, not a package"),
        ("renamed (1).whl", "not a wheel's name"),
        ("https://git.example.org/lab/ops", "not clear what"),
    ],
)
def test_what_add_cannot_take(tmp_path, monkeypatch, word, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ops").mkdir()
    for name in ("ops/setup.py", "requirements.txt", "renamed (1).whl"):
        (tmp_path / name).touch()
    with pytest.raises(BadInput, match=cause):
        read_typed([word], [], [])


def test_an_empty_list_is_named(tmp_path):
    (tmp_path / "extra.txt").write_text("# later\n")
    with pytest.raises(BadInput, match=r"extra\.txt lists no package"):
        read_typed([], [], [tmp_path / "extra.txt"])
