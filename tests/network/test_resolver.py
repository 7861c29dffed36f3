"""Resolving and downloading against loopback indexes. PyTorch's wheels are small stand-ins."""

import pytest
import tomli_w

from gpusetup.base.errors import Failure, Unreachable
from gpusetup.catalog import relaxing
from gpusetup.catalog.loading import catalogue_lock, load_file
from gpusetup.catalog.locks import read_lock
from gpusetup.catalog.resolve_wheels import resolve_wheels
from gpusetup.fetch import cache
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact
from support.package_index import PackageIndex
from support.remote_files import sha256

pytestmark = pytest.mark.slow

LOCKED = {file.name: file.version for file in read_lock(catalogue_lock("torch29")).files("wheels")}
CUBLAS = "nvidia-cublas-cu12"
COMPILED = "cp312-cp312-manylinux_2_17_x86_64"


@pytest.fixture
def public(home, tmp_path, monkeypatch):
    """What torch29's lock has, whose day is 2025-12-12, and some from before and after."""
    index = PackageIndex(tmp_path / "public")
    needs = [f"{CUBLAS}=={LOCKED[CUBLAS]}", "triton==3.5.1", "sympy"]
    index.add("torch", "2.9.1", "2025-11-12", needs)
    index.add("torchvision", "0.24.1", "2025-11-12", ["torch==2.9.1", "numpy"])
    index.add("torchaudio", "2.9.1", "2025-11-12", ["torch==2.9.1"])
    index.add("torchaudio", "2.11.0", "2026-03-23")  # the real one names no torch either
    index.add("triton", "3.5.1", "2025-11-11")
    for name in (CUBLAS, "sympy", "numpy", "pip", "setuptools"):
        index.add(name, LOCKED[name], "2025-06-01")
    index.add(CUBLAS, "12.6.4.1", "2024-11-20")
    for name in ("sympy", "numpy"):
        index.add(name, "0.1")
        index.add(name, "90", "2026-03-01")
    for year in range(2020, 2028):
        index.add("tool", str(year), f"{year}-01-01")
    with index.served():
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        yield index


@pytest.fixture
def cu126(public, tmp_path):
    """As on PyTorch's index, its files are dated long after their release."""
    index, day = PackageIndex(tmp_path / "whl/cu126"), "2026-01-23"
    index.add("torch", "2.9.1+cu126", day, [f"{CUBLAS}==12.6.4.1", "triton==3.5.1", "sympy"])
    index.add("torchvision", "0.24.1+cu126", day, ["torch==2.9.1", "numpy"])
    index.add("torchvision", "0.25.0+cu126", day, ["torch==2.10.0"])
    index.add("torchaudio", "2.9.1+cu126", day, ["torch==2.9.1"])
    index.add("triton", "3.5.1", day, code="other = 'bytes'")
    index.add("numpy", LOCKED["numpy"], day)
    with index.served(top=tmp_path / "whl"):
        yield index


class Resolved(dict):
    """Versions by name."""


@pytest.fixture
def resolve(public, tmp_path, capsys):
    def run(conda=None, framework=None, **python):
        document = {"extends": "torch29", "python": python}
        document |= {"conda": conda or {}, "framework": framework or {}}
        (tmp_path / "lab.toml").write_text(tomli_w.dumps(document))
        profile = load_file(tmp_path / "lab.toml")
        files, unlocked = resolve_wheels(profile)
        found = Resolved((file.name, file.version) for file in files)
        found.files, found.unlocked = {file.name: file for file in files}, unlocked
        found.python, found.said = profile.python, capsys.readouterr().err
        return found

    return run


def download(found, name):
    private = tuple(file for file in found.files.values() if file.private)
    sources = Sources(first_index=found.python.index, named=found.python.sources, private=private)
    fetcher, wheel = Fetcher(sources), Artifact.locked(found.files[name])
    try:
        fetcher.fetch([wheel], unpack=False)
    finally:
        fetcher.close()
    assert sha256(cache.path_of(wheel).read_bytes()) == wheel.sha256


def test_an_earlier_day_holds_for_all_but_the_framework(public, resolve, monkeypatch):
    for name in ("young", "younger"):
        public.add(name, "1", "2023-05-01", ["part>=2"])
        public.add(name, "2", "2024-05-01")
    for version, day in (("1", "2019-01-01"), ("2", "2023-01-01"), ("3", "2025-01-01")):
        public.add("part", version, day)
    public.add("fast", "1", "2020-01-01", tag=COMPILED.replace("312", "38"))
    public.add("fast", "2", "2023-10-01", tag=COMPILED)
    public.add("fast", "3", "2024-10-01", tag=COMPILED)
    questions, ask_uv = [], relaxing.ask_uv
    monkeypatch.setattr(relaxing, "ask_uv", lambda query: questions.append(query) or ask_uv(query))
    added = ["tool", "young", "younger", "fast"]
    found = resolve(resolve_before="2021-06-01", packages=[*added, "numpy", "torchaudio"])
    assert [found[name] for name in (*added, "part")] == ["2021", "1", "1", "2", "2"]
    assert all(found[name] == LOCKED[name] for name in ("torchvision", "numpy", "sympy"))
    assert (found["torchaudio"], found.said, len(questions)) == ("2.9.1", "", 3)


def test_a_later_day_moves_only_what_is_named(resolve):
    found = resolve(resolve_before="2026-06-01", packages=["tool", "numpy", "torchaudio"])
    assert (found["tool"], found["numpy"], found["sympy"]) == ("2026", "90", LOCKED["sympy"])
    assert found["torchaudio"] == "2.9.1"


def test_an_index_without_dates_is_said_to_have_none(public, resolve):
    public.gives_dates = False
    found = resolve(resolve_before="2021-06-01", packages=["tool"])
    assert (found["tool"], found["sympy"]) == ("2027", LOCKED["sympy"])
    assert "has no upload dates" in found.said and "2021-06-01" in found.said


def test_an_override_wins_over_a_packages_bound_but_not_over_the_framework(public, resolve):
    public.add("strict", "1", requires=["tool<2021"])
    assert resolve(packages=["strict"], overrides=["tool==2027"])["tool"] == "2027"
    public.add("torch", "2.8.0")
    with pytest.raises(Failure, match=r"would make torch 2\.8\.0"):
        resolve(overrides=["torch==2.8.0"])


@pytest.mark.parametrize("day", [{}, {"resolve_before": "2025-12-01"}])
def test_optional_packages_give_way(public, resolve, day):
    public.add("good", "1")
    public.add("mover", "1", requires=["torch==2.8.0"])
    public.add("rival", "1", requires=["tool<2021"])
    public.add("wrapper", "1", requires=["native"])
    public.add_source("native", "1", "src/native.c")
    public.add_source("pure", "1", "pure.py", "tests/sample.c")
    optional = ["good", "Absent", "mover", "rival", "native", "wrapper", "pure"]
    found = resolve(packages=["tool", *optional], optional=optional, prefer=["tool>=2024"], **day)
    assert [name for name in optional if name in found] == ["good", "pure"]
    assert found["tool"] == "2025" and found.said.count("Left out") == 5
    assert "Left out absent: the package index does not have it." in found.said
    assert "Left out wrapper: native would have to be compiled." in found.said


def test_what_the_index_lacks_is_left_to_conda(public, resolve):
    public.add("rdkit", "2022.3.5")
    public.add("player", "1", requires=["gym-atari"])
    conda = {"fallback": ["gym-atari", "rdkit 2020.09.*", "tool 2021.*"]}
    found = resolve(conda, packages=["gym-atari", "rdkit", "tool", "player"])
    assert {"gym-atari", "rdkit", "tool", "player"} & found.keys() == {"tool", "player"}
    assert found.said.count("comes from conda-forge") == 2


@pytest.mark.parametrize("day", [{}, {"resolve_before": "2025-12-01"}])
def test_a_tied_package_comes_from_its_index_alone(public, resolve, tmp_path, day):
    own = PackageIndex(tmp_path / "own")
    own.gives_dates = own.gives_hashes = False
    own.add("lab-tool", "1", requires=["labcore", "tool"])
    own.add("labcore", "1")
    own.add("labspare", "1", requires=["spares-part"])
    own.add("tool", "9999")
    for name in ("lab-tool", "labcore", "labgone", "spares-part"):
        public.add(name, "9")
    with own.served():
        tied = dict.fromkeys(["Lab_Tool", "labcore", "labspare"], own.url)
        found = resolve(packages=["lab-tool"], sources={"tied": tied}, **day)
        assert (found["lab-tool"], found["labcore"], found["tool"]) == ("1", "1", "2025")
        assert {name for name, file in found.files.items() if file.private} == {
            "lab-tool",
            "labcore",
        }
        assert not {"labspare", "spares-part"} & found.keys()
        download(found, "lab-tool")
        with pytest.raises(Failure, match="labgone"):
            resolve(packages=["labgone"], sources={"tied": {"labgone": own.url}})
    assert not any(map(public.asked_for, ["lab-tool", "labcore", "labgone"]))
    assert not own.asked_for("tool")


@pytest.mark.parametrize("has_dates", [True, False])
@pytest.mark.parametrize("day", [{}, {"resolve_before": "2025-12-01"}])
def test_another_build_is_that_build(cu126, resolve, has_dates, day):
    cu126.gives_dates = has_dates
    found = resolve(index=cu126.url, packages=["torchaudio"], **day)
    builds = [found[name] for name in ("torch", "torchvision", "torchaudio", CUBLAS)]
    assert builds == ["2.9.1+cu126", "0.24.1+cu126", "2.9.1+cu126", "12.6.4.1"]
    assert (found["numpy"], found.said) == (LOCKED["numpy"], "")


@pytest.mark.parametrize("lost", ["torch", "torchvision"])
def test_an_index_without_the_build_is_an_error(cu126, resolve, lost):
    next((cu126.folder / lost).glob("*.1+cu126*")).unlink()
    with pytest.raises(Failure, match="cu126") as raised:
        resolve(index=cu126.url)
    assert "python.index" in raised.value.hint


def test_a_build_that_the_plan_did_not_judge_is_an_error(cu126, resolve):
    with pytest.raises(Failure, match=r"not the build for CUDA 12\.8"):
        resolve(sources={"tied": {"torch": cu126.url}})


@pytest.mark.parametrize("has_hashes", [True, False])
def test_of_two_files_with_one_name_the_locks_is_taken(public, cu126, resolve, has_hashes):
    cu126.gives_hashes = has_hashes
    found = resolve(index=cu126.url)
    first, second = (next(index.folder.glob("triton/*")) for index in (cu126, public))
    assert found.files["triton"].sha256 == sha256(second.read_bytes()) != sha256(first.read_bytes())
    download(found, "triton")
    cache.path_of(Artifact.locked(found.files["triton"])).unlink()
    second.write_bytes(first.read_bytes())
    with pytest.raises(Unreachable, match=r"SHA-256|thrown away"):
        download(found, "triton")


def test_a_framework_by_its_address(cu126, resolve):
    url = f"{cu126.url}/torch/torch-2.9.1%2Bcu126-py3-none-any.whl"
    framework = {"requirements": [f"torch @ {url}", "torchvision"]}
    found = resolve(framework=framework, index=cu126.url)
    assert found.unlocked == (f"torch @ {url}",) and "torch" not in found
    assert (found["torchvision"], found[CUBLAS]) == ("0.24.1+cu126", "12.6.4.1")


def test_an_archive_whose_build_fails_here_tells_its_needs_itself(public, resolve):
    files = {
        "PKG-INFO": "Metadata-Version: 1.1\nName: old\nVersion: 1\n",
        "old.egg-info/requires.txt": "tool<2022\n\n[plots]\nabsent\n",
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "gone"\n',
    }
    public.add_source("old", "1", texts=files)
    assert resolve(packages=["old"])["tool"] == "2021"


def test_of_several_builds_of_one_module_one_stays(public, resolve):
    public.add("opencv-python", "4")
    public.add("opencv-python-headless", "3")
    public.add("augment", "1", requires=["opencv-python-headless"])
    found = resolve(packages=["augment", "opencv-python"])
    assert [name for name in found if "opencv" in name] == ["opencv-python"]
    assert "Left out opencv-python-headless" in found.said
    found = resolve(packages=["opencv-python", "opencv-python-headless==3"])
    assert [name for name in found if "opencv" in name] == ["opencv-python-headless"]


def test_of_two_pins_that_conflict_the_dependency_gives_way_a_little(public, resolve):
    public.add("app", "1")
    public.add("app", "2", requires=["tool>=2022"])
    found = resolve(packages=["app", "tool"], prefer=["app==2", "tool==2020"])
    assert (found["app"], found["tool"]) == ("2", "2022")


def test_a_floor_on_setuptools_does_not_bring_one_without_pkg_resources(public, resolve):
    public.add("setuptools", "82.0.0", "2025-07-01")
    assert resolve(packages=["setuptools>=40"])["setuptools"] == LOCKED["setuptools"]


def test_a_locked_version_of_an_indirect_dependency_gives_way_too(public, resolve):
    public.add("app", "1", requires=["part"])
    public.add("part", "1")
    public.add("part", "2", tag="py3-none-win_amd64")
    assert resolve(packages=["app"], prefer=["part==2"])["part"] == "1"
