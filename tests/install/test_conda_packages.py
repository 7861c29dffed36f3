"""Programs, libraries and Python packages from conda-forge, in a stack."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from gpusetup.catalog.conda_wishes import unmet_needs, wishes_of
from gpusetup.catalog.loading import load_file, with_ptxas
from gpusetup.catalog.locks import inputs_digest, stored_lock
from gpusetup.model.lock import Lock, LockedFile, LockPart
from gpusetup.model.profile import Conda, Profile, Python
from gpusetup.records.recipe import Recipe
from support.command import run

FIXTURES = Path(__file__).parents[1] / "fixtures"
PROFILE = """
[python]
version = "3.8"
packages = ["soundfile==0.10.3.post1", "six==1.15.0", "numpy==1.19.5"]
import_packages = true
[conda]
packages = ["jq=1.6=other_channel_0", "xz", "python-dateutil"]
fallback = ["tabulate", "six"]
for_wheels = true
"""
USE = """
import dateutil.parser, six, soundfile
print(six.__version__, *{line.split(None, 5)[-1] for line in open("/proc/self/maps")})
"""


def locked(*files):
    wheels = (LockedFile(*file.split("-")[:2], file, "0" * 64) for file in files)
    return Lock({"wheels": LockPart("", tuple(wheels))})


def with_conda(**keys):
    return Profile("p", python=Python("3.8"), conda=Conda(**keys))


@pytest.mark.parametrize(
    ("wheel", "specs"),
    [
        ("soundfile-0.12.1-py2.py3-none-any.whl", ["libsndfile"]),
        ("soundfile-0.12.1-py2.py3-none-manylinux_2_31_x86_64.whl", []),
        ("torchcodec-0.2.1-cp310-cp310-manylinux2014_x86_64.whl", ["ffmpeg >=4,<8"]),
    ],
)
def test_what_a_wheel_needs_depends_on_its_file(wheel, specs):
    assert [wish.spec for wish in wishes_of(with_conda(for_wheels=True), locked(wheel))] == specs
    assert wishes_of(with_conda(fallback=(wheel.split("-")[0],)), locked(wheel)) == []


def test_what_conda_forge_lacks_is_said():
    [note] = unmet_needs(with_conda(for_wheels=True), locked("phonemizer-3.2.1-py3-none-any.whl"))
    assert "phonemizer needs espeak-ng" in note


def test_an_empty_part_needs_no_network_and_no_tree(gpusetup, tmp_path):
    (tmp_path / "p.toml").write_text('extends = "tf23"\n[conda]\nfor_wheels = true\n')
    plan = gpusetup.json("plan", "-p", tmp_path / "p.toml", "--user")
    assert "conda" not in [step["id"] for step in plan["steps"]]
    gpusetup("lock", tmp_path / "p.toml")
    assert json.loads((tmp_path / "p.lock").read_text())["parts"]["conda"]["files"] == []


def test_ptxas_does_not_outdate_the_part():
    old = replace(load_file(FIXTURES / "profile-1.toml"), conda=Conda(("jq",)))
    assert old != with_ptxas(old)
    assert inputs_digest(old, "conda") == inputs_digest(with_ptxas(old), "conda")


def test_a_stored_recipe_with_these_keys_is_still_locked():
    stored = json.loads((FIXTURES / "recipe-conda-1.json").read_text())
    recipe = Recipe.from_json(stored)
    assert recipe.to_json() == stored and recipe.profile.python.local
    assert stored_lock(recipe.profile, recipe.lock_parts, recipe.lock) == recipe.lock


@pytest.mark.usefixtures("cached")
def test_they_are_used_repaired_and_removed(gpusetup, tmp_path):
    profile = tmp_path / "sound.toml"
    profile.write_text(PROFILE.replace('"xz"', '"no-such-package"'))
    assert (
        "no package called no-such-package" in gpusetup("install", "-p", profile, status=1).stderr
    )
    profile.write_text(PROFILE)
    done = gpusetup("install", "-p", profile)
    assert "no jq=1.6=other_channel_0 for this stack, so jq ==1.6 will do" in done.stderr
    folder = Path(gpusetup.json("plan")["folder"])

    def assert_it_works():
        said = run(["env", "-i", folder / "env/bin/python", "-c", USE]).stdout
        assert said.startswith("1.15.0") and f"{folder}/conda/lib/libsndfile.so" in said
        script = "jq --version; command -v xz; echo a b | tabulate -f tsv"
        said = gpusetup("run", "--", "sh", "-c", script).stdout
        assert "jq-1.6" in said and "a\tb" in said and str(folder) not in said

    assert_it_works()
    assert not list(folder.glob("conda/conda-meta/six-*"))
    (folder / "conda/bin/jq").unlink()
    assert gpusetup.json("install", "--offline")["changed"] is True
    assert gpusetup.json("install")["changed"] is False
    assert "Backed up" not in gpusetup("uninstall", "--yes").stdout and not folder.exists()
    gpusetup("undo", "--yes", "--offline")
    assert_it_works()
