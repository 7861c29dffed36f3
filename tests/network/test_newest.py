"""The newest versions that work with a stack, from a loopback index of small stand-ins."""

from dataclasses import replace

import pytest

from gpusetup.base.errors import BadInput, Refused
from gpusetup.catalog.loading import catalogue_lock, load_file, load_name, without_cuda
from gpusetup.catalog.locking import lock_user_profile
from gpusetup.catalog.locks import read_lock
from gpusetup.catalog.newest import resolve_newest
from gpusetup.catalog.requirement import names_in
from gpusetup.catalog.resolve_wheels import resolve_wheels
from support.package_index import PackageIndex

pytestmark = pytest.mark.slow

LOCKED = {file.name: file.version for file in read_lock(catalogue_lock("torch26")).files("wheels")}
CUBLAS, CUDNN = "nvidia-cublas-cu12", "nvidia-cudnn-cu12"
BASE = {
    name: LOCKED[name]
    for name in ("torch", "torchvision", CUBLAS, CUDNN, "numpy", "sympy", "pip", "setuptools")
}
COMPILED = "cp312-cp312-manylinux_2_17_x86_64"


@pytest.fixture
def index(home, tmp_path, monkeypatch):
    """torch26, whose day is 2025-02-28, and later releases."""
    index = PackageIndex(tmp_path / "public")
    needs = {"torch": [CUBLAS, CUDNN, "sympy"], "torchvision": ["torch==2.6.0", "numpy"]}
    for name, version in BASE.items():
        index.add(name, version, requires=needs.get(name, ()))
    for name in ("torch", CUBLAS, "numpy", "sympy"):
        index.add(name, "90", "2026-03-01")
    index.add("tool", "1", requires=["part"])
    index.add("tool", "2", "2026-01-01", ["part>=2"])
    index.add("part", "1")
    index.add("part", "2", "2026-01-01")
    with index.served():
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index


def newest(*packages, has=None, free=None, **python):
    """What differs from the bare stack."""
    profile = load_name("torch26")
    profile = replace(profile, python=replace(profile.python, packages=packages, **python))
    present = BASE | (has or {})
    free = set(names_in(packages)) - present.keys() if free is None else free
    files = resolve_newest(profile, present, free).files
    return {
        file.name: f"{file.version} {file.build}".strip()
        for file in files
        if BASE.get(file.name) != file.version
    }


def add_source(index, name, version, *members, setup="raise SystemExit('run')", requires=()):
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    about += "".join(f"Requires-Dist: {each}\n" for each in requires)
    texts = {"PKG-INFO": about, "setup.py": setup, **dict.fromkeys(members, "")}
    index.add_source(name, version, texts=texts)


def test_only_what_is_free_moves_and_what_it_needs(index):
    old = {"tool": "1", "part": "1"}
    assert newest("tool", has=old) == old
    assert newest(has=old) == {}
    new = newest("tool", has=old, free=["tool", CUBLAS], prefer=("part==1",))
    assert new == {"tool": "2", "part": "2"}


def test_the_stacks_bounds_hold_for_indirect_dependencies(index):
    index.add("speech", "1", requires=["torchaudio", "ctranslate2", "gym"])
    for name, versions in {
        "torchaudio": ("2.6.0", "2.11.0"),
        "ctranslate2": ("4.6.0", "4.9.0"),
        "gym": ("0.26.2",),
        "numpy": ("1.26.4",),
    }.items():
        for version in versions:
            index.add(name, version)
    found = newest("speech")
    assert [found[n] for n in ("torchaudio", "ctranslate2", "numpy")] == [
        "2.6.0",
        "4.6.0",
        "1.26.4",
    ]


def test_a_library_that_the_stack_lacks_comes_and_goes_with_its_user(index):
    index.add("onnxruntime-gpu", "1.22.0")
    index.add("onnxruntime", "1.22.0")
    index.add("listener", "1", requires=["onnxruntime"])
    wheels = {"cuda-runtime": "12.4.127", "cuda-nvrtc": "12.4.127", "cufft": "11.2.1.3"}
    wheels = {f"nvidia-{n}-cu12": v for n, v in (wheels | {"curand": "10.3.5.147"}).items()}
    for name, version in wheels.items():
        index.add(name, version)
    has = {"listener": "1", "onnxruntime": "1.22.0"}
    found = newest("listener", "onnxruntime-gpu", has=has)
    assert found == {"listener": "1", "onnxruntime-gpu": "1.22.0", **wheels}
    assert newest("listener", has=found) == has


def test_a_source_archive_is_read_and_not_run(index, tmp_path):
    setup = f"open({str(tmp_path / 'ran')!r}, 'w')\nimport torch\n"
    add_source(index, "kernels", "1", "csrc/a.cu", setup=setup, requires=["helper"])
    add_source(index, "kernels", "2", "csrc/a.cu", setup=setup, requires=["torch>=3"])
    add_source(index, "helper", "1", "a.cpp", setup=setup)
    assert newest("kernels") == {"kernels": "1 cuda", "helper": "1 plain"}
    assert not (tmp_path / "ran").exists()


def test_every_resolution_marks_what_is_built_against_the_stack(index, tmp_path):
    add_source(index, "torch-scatter", "2.1.2", "csrc/a.cu")
    (tmp_path / "lab.toml").write_text('extends = "torch26"\npython.packages = ["torch-scatter"]')
    profile = load_file(tmp_path / "lab.toml")
    for each, build in ((profile, "cuda"), (without_cuda(profile), "plain")):
        assert [file.build for file in resolve_wheels(each).files if file.build] == [build]


def test_an_older_wheel_is_preferred_to_compiling(index):
    index.add("fast", "1", tag=COMPILED)
    add_source(index, "fast", "2", "a.cu")
    assert newest("fast") == {"fast": "1"}
    assert newest("fast==2") == {"fast": "2 cuda"}


@pytest.mark.parametrize(
    ("text", "kind", "says"),
    [
        ("trnsformers", BadInput, "Did you mean transformers?"),
        ("tool==3", BadInput, "The newest for Python 3.12 is 2."),
        ("server", Refused, "upgrade --to torch28"),
        ("rival", Refused, "would replace a part of the CUDA"),
    ],
)
def test_a_conflict_is_named(index, text, kind, says):
    index.add("server", "1", requires=["torch==2.8.0"])
    index.add("rival", "1", requires=["nvidia-cudnn-cu13"])
    index.add("nvidia-cudnn-cu13", "9.20")
    with pytest.raises(kind) as raised:
        newest(text)
    assert says in f"{raised.value.message} {raised.value.hint}"


def test_lock_upgrade_upgrades_and_a_later_lock_keeps_that(index, tmp_path):
    def lock(upgrade, *lines):
        path = tmp_path / "lab.toml"
        path.write_text("\n".join(('extends = "torch26"', 'python.packages = ["tool"]', *lines)))
        written = lock_user_profile(path, upgrade=upgrade, offline=False)
        return {f.name: f.version for f in written.lock.files("wheels")}, " ".join(written.notes)

    found, notes = lock(False)
    assert found["tool"] == "1"
    assert "as of 2025-02-28" in notes
    found, notes = lock(True)
    assert found == BASE | {"tool": "2", "part": "2"}
    assert "tool 1 -> 2" in notes
    assert lock(False, 'python.prefer = ["sympy<50"]')[0]["tool"] == "2"
    index.add("wheel", "0.45")
    found, notes = lock(True, "python.resolve_before = 2025-06-01")
    assert found["tool"] == "1"
    assert "python.resolve_before holds" in notes


def test_the_index_for_the_cpu_gives_a_stack_without_cuda(index, tmp_path):
    """As on PyTorch's index, its files are dated long after their release."""
    cpu, day = PackageIndex(tmp_path / "whl/cpu"), "2026-01-23"
    cpu.add("torch", "2.6.0+cpu", day, ["sympy"])
    cpu.add("torchvision", "0.21.0+cpu", day, ["torch==2.6.0", "numpy"])
    cpu.add("torchaudio", "2.6.0+cpu", day, ["torch==2.6.0"])
    index.add("torchaudio", "2.6.0", requires=["torch==2.6.0"])
    with cpu.served(top=tmp_path / "whl"):
        (tmp_path / "lab.toml").write_text(f'extends = "torch26"\npython.index = "{cpu.url}"')
        profile = without_cuda(load_file(tmp_path / "lab.toml"))
        found = {file.name: file.version for file in resolve_wheels(profile).files}
        assert (found["torch"], found["torchvision"]) == ("2.6.0+cpu", "0.21.0+cpu")
        assert CUBLAS not in found
        profile = replace(profile, python=replace(profile.python, packages=("torchaudio",)))
        after = {f.name: f.version for f in resolve_newest(profile, found, ["torchaudio"]).files}
        assert after == found | {"torchaudio": "2.6.0+cpu"}
