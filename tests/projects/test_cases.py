from pathlib import Path

import pytest

from gpusetup.base.user_toml import read_toml
from gpusetup.base.versions import numbers
from gpusetup.catalog.fit import check_fit
from gpusetup.model.target import Target

CASES = read_toml(Path(__file__).with_name("cases.toml"))
RTX_4090 = Target(("8.9",), driver="535")


@pytest.fixture
def case(planned):
    return lambda name, **options: planned(CASES[name]["files"], **options)


@pytest.mark.parametrize("name", [name for name in CASES if "right" in CASES[name]])
def test_the_release_is_right(case, name):
    framework, low, high = CASES[name]["right"]
    profile = case(name)
    assert profile.framework.name == framework
    assert numbers(low) <= numbers(profile.framework.version)[:2] <= numbers(high)
    assert profile.evidence


@pytest.mark.parametrize(
    ("name", "packages"),
    [
        ("readme-only", ("tqdm",)),
        ("dockerfile-only", ("requests",)),
        ("setup-py", ("tqdm",)),
        ("wrong-framework", ("tensorflow",)),
        ("uv-sources", ()),
        (
            "poetry-forms",
            ("scipy", "mylib @ git+ssh://git@git.example.org/lab/tools.git#subdirectory=python"),
        ),
    ],
)
def test_the_packages_are_right(case, name, packages):
    assert case(name).python.packages == packages


@pytest.mark.parametrize(
    ("name", "python", "bounds"),
    [
        ("readme-only", "3.7", ()),
        ("wrong-framework", "3.7", ("tensorflow==1.15.2",)),
        ("open-range-bounds-ignored", "3.10", ("numpy<1.24.0,>=1.18.5",)),
        ("conda-epoch", "3.8", ("numpy<1.22",)),
        ("poetry-forms", "3.11", ("scipy>=1.11",)),
    ],
)
def test_python_and_bounds_are_right(case, name, python, bounds):
    profile = case(name)
    assert (profile.python.version, profile.python.prefer) == (python, bounds)


def test_the_plan_says_what_decided(case, folder, gpusetup):
    case("open-range-old-code")
    says = "TensorFlow 1.15: train.py uses tf.contrib"
    plan = gpusetup.json("plan", "--for", folder, "--gpu", "V100")
    assert plan["evidence"] == [{"file": "train.py", "says": says}]


def test_a_release_keeps_to_its_own_build_for_a_new_gpu(case):
    profile = case("offer-skips-own-release", target=RTX_4090)
    assert (profile.framework.version, profile.cuda.release) == ("1.11.0", "11.3")
    assert not check_fit(profile, RTX_4090).problems


def test_a_framework_by_address_is_that_file(case):
    profile = case("framework-by-url")
    assert (
        profile.framework.requirements[0]
        == CASES["framework-by-url"]["files"]["requirements.txt"].strip()
    )
    assert (profile.cuda.release, profile.python.version) == ("11.8", "3.10")


def test_a_folder_is_never_looked_for_on_an_index(case, folder):
    python = case("uv-sources").python
    assert python.local == (f"-e {folder.as_uri()}/client",)
    assert python.prefer == (f"demo-client @ {folder.as_uri()}/client",)


def test_what_only_conda_has_comes_from_there(case):
    assert case("conda-only-package").conda.packages == ("imagemagick",)


def test_a_project_with_no_framework_gets_the_libraries_that_it_loads(case):
    profile = case("no-framework-at-all")
    assert profile.framework is None
    assert {"libcublas.so.12", "libcudnn.so.9"} <= set(profile.libraries)


def test_a_cap_that_no_allowed_release_works_with_gives_way(case):
    """Keras 2.3 imports on TensorFlow 2.3, and then cannot build a layer."""
    profile = case("keras-cap-ignored")
    assert (profile.framework.version, profile.python.prefer) == ("2.3.4", ("keras<2.6",))
    assert "breaks with: keras<=2.3.1" in profile.notes[0]
