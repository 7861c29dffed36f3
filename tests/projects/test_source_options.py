"""pip's options that name a source. What is expected is what pip does with the same lines."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from gpusetup.base.errors import BadInput
from gpusetup.catalog.added_packages import with_packages
from gpusetup.catalog.loading import load_file
from gpusetup.catalog.locks import stored_lock
from gpusetup.catalog.profile_toml import profile_as_toml
from gpusetup.model.profile import NO_SOURCES, PackageSources
from gpusetup.model.target import Target
from gpusetup.projects.profile import moved_to, profile_for_project
from gpusetup.records.recipe import Recipe

FIXTURES = Path(__file__).parents[1] / "fixtures"
A, B, C = (f"https://{name}.example.org/simple" for name in "abc")
PYTORCH = "https://download.pytorch.org/whl/cu110"


@pytest.fixture
def project(tmp_path):
    def read(lines, target=None, **files):
        files = {"requirements": f"{lines}\ntorch==1.7.1\nlabtool", **files}
        for name, text in files.items():
            (tmp_path / f"{name}.txt").write_text(text)
        return profile_for_project(tmp_path, target or Target(), False)

    return read


@pytest.mark.parametrize(
    "lines",
    [
        *(f"{option}{A}" for option in ("-i ", "-i", "--index-url=", "--pypi-url ", "--index ")),
        f"--index-url '{A}'  # ours",
        f"--pre --trusted-host b.example.org -i {A}",
        f"-i {B}\n-i {A}",
        f"--extra-index-url {B}\n-i {A}",
        f"-i https://${{UNSET}}@b.example.org\n-i {A}",
        "-c other.txt",
        f"-r other.txt\n-i {B}\n-r other.txt",
        f"-i {A}\n-i {PYTORCH}\n-f {PYTORCH}/torch_stable.html",
    ],
)
def test_the_last_index_url_replaces_the_default(project, lines):
    python = project(lines, other=f"-i {A}").python
    assert (python.index, python.sources) == (None, PackageSources(A))


def test_the_other_options(project, tmp_path):
    def sources(lines):
        return project(lines).python.sources

    more = f"--extra-index-url {B}\n--extra-index-url {C}"
    assert sources(more) == PackageSources(None, (B, C))
    assert sources(f"-i {A}\n{more}") == PackageSources(A, (B, C))
    assert sources(f"--extra-index-url {B} -i {A}") == PackageSources(A, (B,))
    (tmp_path / "my wheels").mkdir()
    links = ((tmp_path / "my wheels").as_uri(), B)
    lines = f'--no-index\n-i {A}\n-f "my wheels"\n--find-links={B}'
    assert sources(lines) == PackageSources(find_links=links, no_index=True)
    assert f"Left out {A}, as pip does with --no-index." in project(lines).notes
    assert "--trusted-host" in project(f"-i {A} --trusted-host a.example.org").notes[-1]


def test_one_extra_index_is_stored_as_it_always_was(project):
    profile = project(f"--extra-index-url {A}")
    assert (profile.python.index, profile.python.sources) == (A, NO_SOURCES)
    assert profile.notes == (f"Packages also come from {A}.",)


def test_they_stay_beside_pytorchs_index_and_on_another_release(project):
    profile = project(f"-i {A}\n--extra-index-url {PYTORCH}", Target(("8.9",)))
    assert (profile.python.index, profile.python.sources) == (PYTORCH, PackageSources(A))
    moved = moved_to(profile, "torch24").python
    assert (moved.index, moved.sources) == (None, PackageSources(A))
    assert with_packages(profile, ["ipykernel"]).python.sources.public == ("ipykernel",)


def test_pytorchs_index_leaves_the_usual_one_in_use(project):
    assert project(f"-i {PYTORCH}").python == project("").python
    every_build = PYTORCH.removesuffix("/cu110")
    python = project(f"-i {every_build}").python
    assert (python.index, python.sources) == (every_build, NO_SOURCES)
    both = project(f"-i {PYTORCH}\n--extra-index-url {A}").python
    assert both.sources == PackageSources(None, (A,), in_order=True)


def test_options_that_are_not_followed_are_named(project):
    [note] = project("--pre\n--no-binary labtool\n--prefer-binary").notes
    assert "--pre" in note and "--no-binary labtool" in note and "prefer" not in note


@pytest.fixture
def pyproject(tmp_path):
    def read(text):
        head = '[project]\ndependencies = ["torch==1.7.1", "labtool"]\n'
        (tmp_path / "pyproject.toml").write_text(head + text)
        return profile_for_project(tmp_path, Target(), False).python

    return read


def table(key, url, more="", name="lab"):
    return f'[[tool.{key}]]\nname = "{name}"\nurl = "{url}"\n{more}\n'


ONLY = {"labtool": A}
TIED = '[tool.uv.sources]\nlabtool = { index = "lab" }\n'


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        (table("uv.index", A), PackageSources(None, (A,), in_order=True)),
        (TIED + table("uv.index", A, "default = true"), PackageSources(A, tied=ONLY)),
        (TIED + table("uv.index", PYTORCH, "explicit = true"), NO_SOURCES),
        (table("uv.index", A, "explicit = true"), NO_SOURCES),
        (f'[tool.uv]\nno-index = true\nfind-links = ["{B}"]', PackageSources(None, (), (B,), True)),
        (table("poetry.source", A) + table("poetry.source", B, name="b"), PackageSources(A, (B,))),
        (table("pdm.source", B) + table("pdm.source", A, name="pypi"), PackageSources(A, (B,))),
    ],
)
def test_the_indexes_of_a_pyproject(pyproject, text, sources):
    python = pyproject(text)
    assert (python.index, python.sources) == (None, sources)


@pytest.mark.parametrize(
    "text",
    [
        TIED + table("uv.index", A, "explicit = true"),
        '[tool.poetry.dependencies]\nlabtool = { source = "lab" }\n'
        + table("poetry.source", A, 'priority = "supplemental"'),
    ],
)
def test_a_package_is_tied_to_its_index(pyproject, text):
    assert pyproject(text).sources.tied == ONLY


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[tool.uv.sources]\nlabtool = { workspace = true }", "has no member labtool"),
        (TIED, "the index lab, which is not defined"),
        (TIED + table("uv.index", A, 'format = "flat"\nexplicit = true'), "a flat index alone"),
    ],
)
def test_a_package_whose_source_cannot_be_kept_is_refused(pyproject, text, message):
    with pytest.raises(BadInput, match=message):
        pyproject(text)


def test_the_index_of_a_file_without_the_framework_counts(project):
    profile = project("", requirements=f"-i {A}\nlabtool", requirements_gpu="torch")
    assert (profile.python.sources, profile.python.packages) == (PackageSources(A), ("labtool",))


def test_only_an_address_keeps_its_variables(project, monkeypatch):
    for name, value in {"INDEX": A, "VERSION": "4.1", "TOKEN": "hunter2"}.items():
        monkeypatch.setenv(name, value)
    repository = "git+https://${TOKEN}@git.example.org/own"
    python = project(f"-i ${{INDEX}}\ntqdm==${{VERSION}}\n-e {repository}").python
    assert (python.sources.index_url, python.prefer) == ("${INDEX}", ("tqdm==4.1",))
    assert python.packages[-1] == repository


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-i https://${UNSET}@a.example.org", "the variable UNSET is not set"),
        ("--extra-index-url ${EMPTY}", "the variable EMPTY is not set, or is empty"),
        ("own @ https://${UNSET}@a.example.org/own.zip", "the variable UNSET"),
        ("-i https://${token}@a.example.org", "pip fills in only upper-case"),
        ("-i https://ann:pass#word@a.example.org", "--index-url is not a valid address"),
        ("-f gone", "there is no .*gone"),
        ("own @ file:///gone/own", "there is no /gone/own"),
        ("--index-url", "--index-url is not an option here, or lacks its value"),
        (f"-i {A} own", "'own' belongs on a line of its own"),
        (f"-i '{A}", "a quotation mark"),
    ],
)
def test_a_source_that_cannot_be_used_is_named(project, monkeypatch, line, message):
    monkeypatch.setenv("EMPTY", "")
    with pytest.raises(BadInput, match=f"other.txt, line 2: {message}"):
        project("-r other.txt", other=f"\n{line}")


def test_what_cannot_come_from_its_own_place_is_not_replaced_in_silence(project, tmp_path):
    assert "in place of torch" in project(f"torch @ {A}/torch.whl").notes[0]
    path = tmp_path / "environment.yml"
    path.write_text("channels: [conda-forge, ours]\ndependencies: [pytorch, mine::labtool]")
    notes = profile_for_project(path, Target(), False).notes
    assert "conda's ours is not" in notes[0] and "conda's mine::labtool is not" in notes[1]
    path.write_text(f"dependencies:\n- pytorch\n- {A}::labtool")
    with pytest.raises(BadInput, match="labtool is to come from https"):
        profile_for_project(path, Target(), False)
    path.write_text("dependencies:\n- pytorch\n- pip:\n  - -i https://${UNSET}@a.example.org")
    with pytest.raises(BadInput, match="line 4: the variable UNSET"):
        profile_for_project(path, Target(), False)


def test_a_stored_recipe_with_sources_still_opens(tmp_path):
    data = json.loads((FIXTURES / "recipe-sources-1.json").read_text())
    recipe = Recipe.from_json(data)
    assert recipe.to_json() == data
    assert [file.name for file in recipe.lock.files("wheels") if file.private] == ["labtool"]
    assert stored_lock(recipe.profile, ["wheels"], recipe.lock) == recipe.lock
    (tmp_path / "lab.toml").write_text(profile_as_toml(recipe.profile))
    assert replace(load_file(tmp_path / "lab.toml"), source=None, lock_files=()) == recipe.profile


def test_a_recipe_without_sources_is_written_as_before():
    """Otherwise `install` would find every installed stack out of date."""
    data = {"format": 1, "scope": "user", "kernel": False}
    data |= {
        key: json.loads((FIXTURES / f"{key}-1.json").read_text()) for key in ("profile", "lock")
    }
    assert Recipe.from_json(data).to_json() == data
