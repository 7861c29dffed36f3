"""Each kind of file, as its own tool reads it."""

import json

import pytest

from gpusetup.base.errors import BadInput

TORCH = '[project]\nname = "paper"\ndependencies = ["torch>=2", "tqdm", "mylib"]\n'
REPOSITORY = "https://git.example.org/lab/tools.git"


@pytest.mark.parametrize(
    "script",
    [
        'NEEDS = ["torch==2.1.2"]\nNEEDS += ["tqdm"]\nsetup(install_requires=NEEDS)',
        'A = {"run": ["torch==2.1.2"]}\nB = A["run"]\nsetuptools.setup(install_requires=B + ["tqdm"])',
        'about = dict(install_requires=("torch==2.1.2", "tqdm"))\nsetup(**about)',
        'with open("deps/run.txt") as f:\n    needs = f.readlines()\nsetup(install_requires=needs)',
        'def read():\n    return open(join(HERE, "deps", "run.txt"))\nsetup(install_requires=read())',
        'setup(install_requires=[x for x in (HERE / "deps" / "run.txt").read_text().split()])',
    ],
)
def test_setup_py_is_read_and_never_run(planned, folder, script):
    trap = f"open({str(folder / 'ran')!r}, 'w')\n"
    profile = planned({"setup.py": trap + script, "deps/run.txt": "torch==2.1.2\ntqdm"})
    assert (profile.framework.version, profile.python.packages) == ("2.1.2", ("tqdm",))
    assert profile.python.local == (f"-e {folder.as_uri()}",)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    "script",
    [
        "print 'old'",
        "a = b + b\nb = a + a\nsetup(install_requires=a)",
        "setup(install_requires=f())",
    ],
)
def test_a_setup_py_that_cannot_be_read_is_said_so(planned, script):
    profile = planned({"setup.py": script, "a.py": "import torch\ndef f():\n    import tqdm"})
    assert profile.python.packages == ("tqdm",)
    assert "known only to its build" in profile.notes[0]


@pytest.mark.parametrize(
    "files",
    [
        {"setup.cfg": "[options]\ninstall_requires =\n  torch==2.1.2  # why\n  tqdm\n"},
        {
            "Pipfile": '[packages]\ntorch = { version = "==2.1.2" }\ntqdm = "*"\n[dev-packages]\nblack = "*"'
        },
        {
            "env/gpu.environment.yml": "dependencies: [pytorch==2.1.2, tqdm]",
            "conf/env.yaml": "a: 1",
        },
        {"requirements/base.txt": "torch==2.1.2\ntqdm", "requirements/dev.txt": "black"},
        {"README.md": "`pip install -r x/pins.txt`", "x/pins.txt": "torch==2.1.2\ntqdm"},
        {
            "pyproject.toml": '[dependency-groups]\na = ["tqdm"]\ngpu = ["torch==2.1.2", { include-group = "a" }]'
        },
        {"pyproject.toml": '[tool.poetry.dependencies]\ntorch = "=2.1.2+cu121"\ntqdm = "^3 || ^4"'},
        {
            "pylock.toml": '[[packages]]\nname = "torch"\nversion = "2.1.2"\n'
            '[[packages]]\nname = "tqdm"\nversion = "4.66.1"\n'
            '[[packages]]\nname = "colorama"\nversion = "0.4.6"\nmarker = "os_name == \'nt\'"'
        },
        {
            "Dockerfile": "ARG V=2.1.2\nFROM pytorch/pytorch:${V}-cuda12.1\nRUN pip install -U \\\n tqdm && ls"
        },
        {"Dockerfile": "FROM python:3.10\nARG V=2.1.2\nRUN python -m pip install torch==$V tqdm"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_other_lists(planned, files):
    profile = planned(files)
    assert (profile.framework.version, profile.python.packages) == ("2.1.2", ("tqdm",))


UV_LOCK = f"""
[[package]]
name = "mylib"
version = "1"
source = {{ git = "{REPOSITORY}?branch=main#abc123" }}
[[package]]
name = "torch"
version = "2.3.0"
wheels = [
    {{ url = "https://a.example.org/t.whl", hash = "sha256:00", upload-time = "2024-04-24T15:00:00Z" }},
]
[[package]]
name = "tqdm"
version = "4.60.0"
resolution-markers = ["python_full_version < '3.8'"]
[[package]]
name = "tqdm"
version = "4.66.1"
resolution-markers = ["python_full_version >= '3.8' and extra != 'x'"]
"""
POETRY_LOCK = f"""
[[package]]
name = "mylib"
version = "1"
source = {{ type = "git", url = "{REPOSITORY}", reference = "main", resolved_reference = "abc123" }}
[[package]]
name = "torch"
version = "2.3.0+cu121"
source = {{ type = "legacy", url = "https://download.pytorch.org/whl/cu121", reference = "t" }}
[[package]]
name = "tqdm"
version = "4.66.1"
"""
PIPFILE_LOCK = {
    "mylib": {"git": REPOSITORY, "ref": "abc123"},
    "torch": {"version": "==2.3.0"},
    "tqdm": {"version": "==4.66.1"},
}


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": TORCH, "uv.lock": UV_LOCK, "requirements.txt": "torch==1.4.0"},
        {"pyproject.toml": TORCH, "poetry.lock": POETRY_LOCK},
        {
            "Pipfile": '[packages]\ntorch = "*"\ntqdm = "*"\nmylib = "*"',
            "Pipfile.lock": json.dumps({"default": PIPFILE_LOCK}),
        },
    ],
    ids=["uv", "poetry", "pipenv"],
)
def test_a_lock_wins_over_a_range(planned, files):
    profile = planned(files)
    assert profile.framework.version == "2.3.0"
    assert set(profile.python.prefer) == {f"mylib @ git+{REPOSITORY}@abc123", "tqdm==4.66.1"}


def test_a_lock_that_the_list_has_left_behind_does_not(planned):
    profile = planned({"pyproject.toml": TORCH.replace(">=2", "==2.5.1"), "uv.lock": UV_LOCK})
    assert profile.framework.version == "2.5.1"
    assert "uv.lock is out of date, so torch==2.3.0 was not kept." in profile.notes


def test_a_workspace_brings_its_members_and_what_they_need(planned, folder):
    uv = '[tool.uv.sources]\nmylib = { workspace = true }\n[tool.uv.workspace]\nmembers = ["p/*"]'
    member = '[project]\nname = "MyLib"\ndependencies = ["einops"]'
    python = planned({"pyproject.toml": TORCH + uv, "p/one/pyproject.toml": member}).python
    assert (python.packages, python.local) == (("tqdm", "einops"), (f"-e {folder.as_uri()}/p/one",))


def test_an_extra_of_the_project_itself_is_taken(planned):
    extras = '[project.optional-dependencies]\na = ["paper[b]"]\nb = ["einops"]\nc = ["black"]'
    profile = planned({"pyproject.toml": TORCH + extras, "requirements.txt": "-e .[a]"})
    assert profile.python.packages == ("tqdm", "mylib", "einops")


def test_an_empty_submodule_is_named(planned, folder):
    (folder / "submodules/knn").mkdir(parents=True)
    profile = planned({"requirements.txt": "torch\nsubmodules/knn"})
    assert not profile.python.local
    assert "submodules/knn" in profile.notes[0] and "git submodule update" in profile.notes[0]


@pytest.mark.parametrize(
    ("prose", "release"),
    [
        ("Tested with [PyTorch](https://pytorch.org/) **1.8.1** on Ubuntu 20.04.", "1.8.1"),
        ("- Pytorch 1.6/1.7/1.8", "1.8.1"),
        ("| torch | 1.4 - 1.9 |", "1.9.1"),
        ("We use PyTorch v1.9. PyTorch 2.0 is not supported.", "1.9.1"),
        ("Needs PyTorch 1.5+.\n- [ ] Move to PyTorch 2.0", "2.10.0"),
        ("conda install pytorch cudatoolkit=11.3 -c pytorch", "1.12.1"),
        ("<pre>pip install torch==1.7.1+cu110 -f https://download.pytorch.org/whl/</pre>", "1.7.1"),
    ],
)
def test_a_readme_states_versions(planned, prose, release):
    assert planned({"README.md": prose, "a.py": "import torch"}).framework.version == release


def test_a_readme_cannot_bring_in_a_stranger(planned):
    readme = "pip install your-package tqdm\npip install labtool -i https://lab.example.org/simple"
    profile = planned({"README.md": readme, "a.py": "import torch, labtool"})
    assert profile.python.packages == ("tqdm",)
    assert "labtool" in profile.notes[-1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("uv.lock", "[[package]]\nversion = 1", "not a valid lock"),
        ("requirements.txt", "a @ http://[x", "is not a requirement"),
        ("setup.cfg", "install_requires = torch", "is not valid"),
        ("Pipfile", "packages = 3", "packages must be a table"),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "new"', "entry for torch"),
        ("pyproject.toml", '[dependency-groups]\na = [{ include-group = "a" }]', "Cyclic"),
        ("environment.yml", "dependencies: [numpy=>1.2]", "not a conda package"),
    ],
)
def test_a_mistake_is_named(planned, name, text, message):
    with pytest.raises(BadInput, match=f"{name}.*{message}"):
        planned(({"pyproject.toml": TORCH} if name == "uv.lock" else {}) | {name: text})


def test_a_mistake_in_a_second_list_is_a_warning(planned):
    profile = planned({"requirements.txt": "torch", "setup.py": "setup()", "setup.cfg": "a = 1"})
    assert profile.notes[0].startswith("warning: passed over setup.cfg")


def test_a_guide_that_cannot_be_read_stops_nothing(planned):
    profile = planned({"requirements.txt": "torch==2.1.2", "README.md": b"\0\1\0\0\2"})
    assert profile.notes[0].startswith("Passed over README.md")


def test_an_index_that_only_a_lock_or_uvs_settings_name_is_not_passed_over_in_silence(planned):
    index = "https://lab.example.org/simple"
    lock = f'[[package]]\nname = "mylib"\nversion = "1"\nsource = {{ registry = "{index}" }}'
    [warning] = planned({"pyproject.toml": TORCH, "uv.lock": lock}).notes
    assert f"mylib from {index}, which is not searched" in warning
    profile = planned({"uv.toml": f'[[index]]\nurl = "{index}"'})
    assert profile.python.sources.extra_index_urls == (index,)
    assert not any("warning" in note for note in profile.notes)
