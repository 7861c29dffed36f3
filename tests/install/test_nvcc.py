"""--nvcc: which compiler a stack gets, its plan and lock, and the files that join it."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from gpusetup.base.errors import Unreachable
from gpusetup.base.versions import major_of, numbers
from gpusetup.catalog.compiler import all_compiler_packages, compiler_of, with_nvcc
from gpusetup.catalog.loading import catalogue_profile
from gpusetup.catalog.locks import (
    SUPPORT_PART,
    lock_from_json,
    lock_to_json,
    read_lock,
    stored_lock,
    support_lock_path,
)
from gpusetup.catalog.names import catalogue_names
from gpusetup.cli.terminal import Terminal
from gpusetup.install.compiler.home import CompilerHome
from gpusetup.install.compiler.steps import compiler_steps
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.layout import Layout
from gpusetup.install.libraries import cuda_libraries
from gpusetup.install.request import Request
from gpusetup.install.stack_record import planned_stack
from gpusetup.install.steps.kernel import specification
from gpusetup.model import tables
from gpusetup.model.lock import Lock
from gpusetup.model.profile import Cuda, Profile, Python
from gpusetup.operations import offers
from gpusetup.operations.install import Outcome, make_plan
from gpusetup.records.recipe import Recipe
from support.command import run

SITE = "env/lib/python3.12/site-packages"
TARGET = "nvcc/targets/x86_64-linux"
PRINTS_WORDS = '#!/bin/sh\nprintf "%s\\n" "$@"\n'


def compiler(name):
    return compiler_of(with_nvcc(catalogue_profile(name)))


def locked(profile):
    return {file.name for file in stored_lock(with_nvcc(profile), ["nvcc"]).files("nvcc")}


def layout_of(name, folder, scope="user"):
    return Layout(Recipe(catalogue_profile(name), Lock(), scope, nvcc=True), folder)


@pytest.mark.parametrize(
    ("name", "release", "gcc", "source"),
    [
        ("torch26", "12.4", 12, "conda"),
        ("torch21", "12.1", 11, "conda"),
        ("torch216", "13.2", 13, "conda"),
        ("tf216", "12.2", 11, "conda"),  # for 12.3
        ("tf219", "12.4", 12, "conda"),  # for 12.5: as near as 12.6, and older
        ("torch20", "11.7", 11, "runfile"),
        ("tf23", "10.1", 8, "runfile"),
        ("cuda118", "11.8", 11, "own"),
        ("cuda124", "12.4", 12, "own"),
        ("cuda125", "12.5", 12, "own"),
    ],
)
def test_the_choice(name, release, gcc, source):
    chosen = compiler(name)
    found = "conda" if chosen.packages.nvcc else "runfile" if chosen.runfile else "own"
    assert (chosen.release, chosen.packages.gcc, found) == (release, gcc, source)


def test_every_profile_has_a_locked_compiler_that_fits():
    for name in catalogue_names():
        chosen, profile = compiler(name), catalogue_profile(name)
        assert major_of(chosen.release) == major_of(profile.cuda.release)
        assert chosen.packages.gcc <= tables.cuda_release(chosen.release).gcc_max
        assert chosen.packages in all_compiler_packages()


@pytest.mark.parametrize("packages", all_compiler_packages(), ids=lambda each: each.name)
def test_a_shipped_lock_is_what_the_table_asks_for(packages):
    part = read_lock(support_lock_path(packages.name)).parts[SUPPORT_PART]
    assert part.inputs == ", ".join(packages.specs), "run scripts/relock.py"
    versions = {file.name: numbers(file.version) for file in part.files}
    assert versions["gxx_impl_linux-64"][0] == packages.gcc
    assert "python" not in versions
    if packages.nvcc:
        for name in ("cuda-nvcc-tools", "cuda-cuobjdump", "cuda-nvdisasm"):
            assert versions[name][:2] == numbers(packages.nvcc)


@pytest.mark.parametrize("release", ["11.3", "11.6", "11.7"])
def test_the_runfiles_of_pytorchs_builds_for_cuda_11(release):
    chosen = compiler_of(Profile("mine", cuda=Cuda(release, in_wheels=True, nvcc=True)))
    assert chosen.runfile.version == tables.newest_runfile_version(release)


def test_only_the_libraries_that_the_wheels_lack_are_added():
    torch26, torch216 = map(catalogue_profile, ("torch26", "torch216"))
    assert not locked(torch26) & {"libcublas", "libcublas-dev", "libcurand", "libnvjitlink"}
    assert locked(torch216) & {"libcublas", "libcurand"} == {"libcurand"}
    assert {"libcublas-dev", "libcusolver-dev"} <= locked(replace(torch26, libraries=()))


def test_the_part_is_stored_and_read_again():
    lock = stored_lock(with_nvcc(catalogue_profile("torch26")), ["nvcc"])
    assert lock_from_json(lock_to_json(lock)) == lock


def test_the_plan_needs_no_network_and_has_exact_sizes(gpusetup):
    without = gpusetup.json("plan", "-p", "torch26")
    plan = gpusetup.json("plan", "-p", "torch26", "--nvcc")
    steps = {step["id"]: step["summary"] for step in plan["steps"]}
    assert "nvcc 12.4, gcc 12 and ninja" in steps["nvcc"]
    assert "compile a kernel" in steps["proof"]
    assert "nvcc" not in [step["id"] for step in without["steps"]]
    files = stored_lock(with_nvcc(catalogue_profile("torch26")), ["nvcc"]).files("nvcc")
    assert 100e6 < sum(file.size for file in files) < 300e6


def test_a_plan_that_is_not_locked_gives_no_total_as_whole(gpusetup, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.6.0\ntimm\n")
    plan = gpusetup("plan", "--for", tmp_path, "--nvcc").stdout
    assert "Download: about " in plan and "That is an estimate" in plan
    assert "NVIDIA's licences apply" in plan
    assert "estimate" not in gpusetup("plan", "-p", "torch26", "--nvcc").stdout


def test_the_plan_names_another_release_and_exports_no_host_compiler(gpusetup):
    text = gpusetup("plan", "-p", "tf219", "--nvcc", "--verbose").stdout
    assert "nearest" in text and "nvcc 12.4" in text
    assert "CUDA_HOME=" in text and "CC=" not in text and "host/bin" not in text


def test_before_cuda_12_the_runfile_is_planned_and_bundled(gpusetup, tmp_path):
    plan = gpusetup.json("plan", "-p", "tf23", "--user", "--nvcc")
    assert {"toolkit", "nvcc-toolkit", "nvcc"} <= {step["id"] for step in plan["steps"]}
    for name, scope in (("tf23", "user"), ("tf23", "system"), ("torch20", "user")):
        downloads = cuda_sources(layout_of(name, tmp_path, scope)).toolkit.toolkit_downloads()
        assert [each.name for each in downloads if each.kind == "nvidia"] == [
            compiler(name).runfile.runfile.name
        ]
    assert cuda_sources(layout_of("torch26", tmp_path)).toolkit.toolkit_downloads() == []


def test_a_project_goes_on_without_a_runfile_that_nobody_asked_for(gpusetup, tmp_path, monkeypatch):
    def install(request, consent):
        plan = make_plan(request)
        if any(each.kind == "nvidia" for step in plan.pending for each in step.artifacts()):
            raise Unreachable("No route.")
        return Outcome(plan, notes=[])

    monkeypatch.setattr(offers, "install", install)  # the real one downloads 2.4 GB
    (tmp_path / "requirements.txt").write_text("torch==2.0.1\n")
    (tmp_path / "kernel.cu").write_text("")
    assert "+ nvcc-toolkit Install CUDA 11.7" in gpusetup("plan", "--for", tmp_path).stdout
    request, consent = Request(project=tmp_path), Terminal(yes=True)
    outcome = offers.install_with_offers(request, consent)
    assert "nvcc" not in [step.id for step in outcome.plan.steps]
    assert "the stack has no nvcc" in outcome.notes[-1]
    with pytest.raises(Unreachable):
        offers.install_with_offers(replace(request, nvcc=True), consent)


def test_a_toolkit_on_the_system_is_not_installed_a_second_time(tmp_path):
    steps = compiler_steps(layout_of("tf23", tmp_path, "system"))
    assert [step.summary for step in steps] == ["Install gcc 8 and ninja from conda-forge"]


def test_a_jupyter_kernel_stays_as_it_is(tmp_path):
    layout = layout_of("torch26", tmp_path)
    without = Layout(replace(layout.recipe, nvcc=False), tmp_path)
    assert specification(planned_stack(layout)) == specification(planned_stack(without))


def test_what_cannot_have_a_compiler(gpusetup, tmp_path):
    said = gpusetup("plan", "-p", "tf219", "--cpu", "--nvcc", status=2).stderr
    assert "has no CUDA" in said
    (tmp_path / "old.toml").write_text('[cuda]\nversion = "9.0.176"\n')
    said = gpusetup("plan", "-p", tmp_path / "old.toml", "--user", "--nvcc", status=2).stderr
    assert "no nvcc and gcc" in said


def test_a_folder_that_builds_cannot_quote_is_warned_of(gpusetup, tmp_path):
    plan = ["plan", "--nvcc", "--user", "--prefix"]
    assert "builds fail" in gpusetup(*plan, tmp_path / "o'neil", "-p", "torch26").stdout
    assert "builds fail" not in gpusetup(*plan, tmp_path / "a b", "-p", "torch26").stdout


@pytest.fixture
def joined(tmp_path):
    """A stack's cuda/ folder and hook, over empty files and compilers that print their words."""
    folder = tmp_path / "my  own home/stack one"
    names = ["nvcc/bin/nvcc", "nvcc/bin/x86_64-conda-linux-gnu-gcc", "nvcc/include/zlib.h"]
    names.append("nvcc/bin/ninja")
    names += [f"{TARGET}/{name}" for name in ("include/cuda.h", "lib/stubs/libcuda.so")]
    names += [f"{TARGET}/lib/{name}" for name in ("libcudart.so.12.4", "libcurand.so.10")]
    wheels = ["cuda_runtime/include/cuda.h", "cuda_runtime/lib/libcudart.so.12"]
    wheels += ["cudnn/include/cudnn.h", "cudnn/include/__init__.py", "cudnn/lib/libcudnn.so.9"]
    for name in (*names, *(f"{SITE}/nvidia/{name}" for name in wheels)):
        write_program(folder / name, PRINTS_WORDS)
    layout = layout_of("torch26", folder)
    home = CompilerHome(layout, compiler_of(layout.profile), cuda_libraries(layout))
    for name, target in home.links().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    for name, text in home.texts().items():
        write_program(folder / name, text)
    return folder


def write_program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def test_cuda_home_has_nvccs_headers_and_the_libraries_that_the_stack_loads(joined):
    def origin(name):
        return str((joined / name).resolve().relative_to(joined))

    assert {path.name for path in (joined / "cuda/include").iterdir()} == {"cuda.h", "cudnn.h"}
    assert origin("cuda/include/cuda.h").startswith(TARGET)
    assert origin("cuda/lib64/libcudart.so").startswith(SITE)
    assert origin("cuda/lib64/libcudnn.so").endswith("libcudnn.so.9")
    assert (joined / "cuda/lib64/stubs/libcuda.so").exists()
    assert [path.name for path in (joined / "python/lib").iterdir()] == ["libcurand.so.10"]


@pytest.mark.parametrize("program", ["bin/nvcc", "host/bin/gcc"])
def test_a_launcher_joins_only_the_stacks_own_folder_again(joined, program):
    own = [f"-L{joined}/lib", f"{joined}/include"]
    others = [own[0].split()[0], "other", "", "a b", "*", "$HOME", own[1], own[1].split()[0]]
    split = [piece for word in own for piece in word.split()]
    words = run([joined / "cuda" / program, *split, *others]).stdout.split("\n")
    assert words[: len(own + others)] == own + others


def test_nvcc_finds_the_stacks_gcc_from_its_start(joined):
    write_program(joined / "nvcc/bin/nvcc", "#!/bin/sh\ncommand -v gcc\n")
    assert run([joined / "cuda/bin/nvcc"]).stdout == f"{joined}/cuda/host/bin/gcc\n"


def test_a_module_is_not_tied_to_the_home_that_built_it(joined):
    words = [*f"-Wl,-rpath,{joined}/python/lib".split(), "-Wl,--sysroot=/", "-shared"]
    assert run([joined / "cuda/host/bin/gcc", *words]).stdout.startswith("-shared\n")


def test_ninja_mends_only_the_line_that_pytorch_did_not_quote(joined, tmp_path):
    for written, wanted in ((f"{joined}/cuda/bin/nvcc", "nvcc"), ("ccache nvcc", "ccache nvcc")):
        (tmp_path / "build.ninja").write_text(f"cxx = g++\nnvcc = {written}\n")
        assert run([joined / "cuda/bin/ninja", "-v"], cwd=tmp_path).stdout == "-v\n"
        assert (tmp_path / "build.ninja").read_text() == f"cxx = g++\nnvcc = {wanted}\n"


def variables_after(hook, **inherited):
    code = "import _gpusetup_compiler, json, os; print(json.dumps(dict(os.environ)))"
    settings = [f"{name}={value}" for name, value in inherited.items()]
    return json.loads(run(["env", "-i", *settings, sys.executable, "-c", code], cwd=hook).stdout)


def test_the_interpreter_puts_the_machines_compilers_aside(joined, tmp_path):
    write_program(tmp_path / "other/include/cuda_runtime.h", "")
    machines = {"CUDA_HOME": tmp_path / "other", "CC": "/usr/bin/gcc-14", "CUDNN_HOME": "/opt"}
    found = variables_after(joined / SITE, **machines, CPATH=f"{tmp_path}/other/include:/mine")
    assert found["CUDA_HOME"] == found["CUDNN_HOME"] == f"{joined}/cuda"
    assert found["PATH"].split(":")[:2] == [f"{joined}/cuda/bin", f"{joined}/cuda/host/bin"]
    assert (found["CC"], found["CPATH"]) == ("gcc", "/mine")

    # As when a setup.py chooses a compiler, and starts Python again.
    assert variables_after(joined / SITE, **found | {"CC": "mpicc"}) == found | {"CC": "mpicc"}

    found = variables_after(joined / SITE, **machines, GPUSETUP_HOST_COMPILER=0)
    assert (found["CC"], found["CUDA_HOME"]) == ("/usr/bin/gcc-14", f"{joined}/cuda")
    assert "host/bin" not in found["PATH"]


def test_in_a_plain_folder_the_compilers_are_named_by_their_paths(tmp_path):
    profile = Profile(
        "mine",
        cuda=Cuda("12.4", in_wheels=True, nvcc=True),
        python=Python("3.12"),
        environment={"CXX": "clang++"},
    )
    layout = Layout(Recipe(profile, Lock(), "user"), Path("/opt/mine"))
    texts = CompilerHome(layout, compiler_of(profile), {}).texts()
    write_program(tmp_path / "_gpusetup_compiler.py", texts[f"{SITE}/_gpusetup_compiler.py"])
    found = variables_after(tmp_path)
    assert found["CC"] == "/opt/mine/cuda/host/bin/gcc"
    assert "CXX" not in found  # the profile's own, which the stack's other hook sets
