"""What `freeze`, `export` and `bundle` make of pip's changes, on stacks that are only records."""

import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from gpusetup.base.errors import BadInput, Refused, Unreachable
from gpusetup.base.user_toml import tomllib
from gpusetup.export.installers import export_installer
from gpusetup.export.requirements import export_requirements
from gpusetup.export.source import source_for
from gpusetup.fetch import built_wheels
from gpusetup.fetch.sources import Sources
from gpusetup.install.builds.wanted import builds_of
from gpusetup.install.choosing import choose
from gpusetup.install.current.recipe import as_it_is_now, rekeyed
from gpusetup.install.local.elsewhere import without_local_folders
from gpusetup.install.request import Request
from gpusetup.model.additions import Additions
from gpusetup.operations.bundled_addresses import with_every_file_locked
from gpusetup.operations.bundled_builds import built_wheels_of
from gpusetup.operations.freeze import freeze
from support.exports import SOURCE, written_files
from support.paper_stacks import PaperStack
from support.remote_files import forget_settings, sha256, write_wheel

FIXTURES = Path(__file__).parents[1] / "fixtures"
GIT = {"url": "https://git.example.org/a.git", "vcs_info": {"vcs": "git", "commit_id": "c" * 40}}


class Lab:
    """A frozen stack, as `install` reads it."""

    def __init__(self, stack, folder, offline=False):
        self.frozen = freeze(stack.name, folder / "lab.toml", offline, lambda question: None)
        self.notes = "\n".join(self.frozen.notes)
        self.text = (folder / "lab.toml").read_text() + (folder / "lab.lock").read_text()
        self.document = tomllib.loads((folder / "lab.toml").read_text())
        for scope in ("system", "user"):
            self.recipe = choose(Request(profile=str(folder / "lab.toml"), scope=scope)).recipe
            assert self.recipe.is_locked and self.recipe.profile.name == "lab"
        self.files = {file.name: file for file in self.recipe.lock.files("wheels")}


def now(stack):
    return as_it_is_now(choose(Request(profile=stack.name, scope="user")), Sources())


def package_folder(path, *names):
    path.mkdir(parents=True)
    for name in ("setup.py", *names):
        (path / name).touch()
    return path.as_uri()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("torch26", {"nvcc": True}),
        ("tf23", {"scope": "system"}),
        ("torch26-cpu", {}),
        ("jax-cuda13", {}),
        ("cuda129", {"scope": "system"}),
    ],
)
def test_a_stack_of_the_catalogue_extends_it(name, options, tmp_path):
    stack = PaperStack(name, **options)
    lab = Lab(stack, tmp_path, offline=True)
    assert lab.document["extends"] == name
    assert lab.document.keys() - {"schema", "description", "extends"} == (
        {"cuda"} if "nvcc" in options else set()
    )
    assert lab.recipe.whole_profile.cuda == stack.recipe.whole_profile.cuda
    for part in stack.recipe.lock.parts:
        assert lab.recipe.lock.files(part) == stack.recipe.lock.files(part)


def test_additions_and_the_kernel_go_into_the_profile_and_versions_do_not(tmp_path):
    added = Additions(packages=("tqdm>4",), versions=("tqdm==4.1",))
    stack = PaperStack("torch26", recipe=lambda r: rekeyed(replace(r, added=added, kernel=True)))
    lab = Lab(stack, tmp_path)
    assert lab.document["python"] == {"packages": ["tqdm>4", "ipykernel"]}
    assert "--kernel" in lab.notes and "added with gpusetup: tqdm" in lab.notes


@pytest.mark.parametrize("gives_hashes", [True, False])
def test_what_pip_added_replaced_and_removed(index, tmp_path, gives_hashes):
    index.gives_hashes, stack = gives_hashes, PaperStack("torch26")
    index.add("below", "2.0", tag="cp27-cp27m-win32")
    wheels = [
        index.add("top", "1.0", requires=["below", "absent; python_version < '3'"]),
        index.add("below", "2.0"),
        index.add("fsspec", "2099.1"),
    ]
    for wheel in wheels:
        stack.unpack(wheel)
    stack.remove("networkx")
    lab = Lab(stack, tmp_path)
    assert lab.document["python"] == {"packages": ["top", "fsspec"]}
    assert "networkx" not in lab.files and index.url not in lab.text
    for wheel in wheels:
        file, content = lab.files[wheel.name.partition("-")[0]], wheel.read_bytes()
        assert (file.file, file.sha256, file.size) == (wheel.name, sha256(content), len(content))


def test_a_namesake_on_the_index_is_not_taken_for_the_package(index, tmp_path):
    stack = PaperStack("torch26")
    for folder, digest in ((index.folder / "ours", "AAAA"), (tmp_path, "BBBB")):
        folder.mkdir(exist_ok=True)
        with zipfile.ZipFile(wheel := folder / "ours-1.0-py3-none-any.whl", "w") as opened:
            opened.writestr("ours-1.0.dist-info/METADATA", "Name: ours\nVersion: 1.0\n")
            opened.writestr("ours-1.0.dist-info/WHEEL", "Tag: py3-none-any\n")
            opened.writestr("ours-1.0.dist-info/RECORD", f"ours.py,sha256={digest},1\n")
    index.gives_dates = False
    stack.unpack(wheel)
    lab = Lab(stack, tmp_path)
    assert lab.frozen.current.left_out == ["ours"] and "warning: ours 1.0 is left out" in lab.notes


def test_source_archives_are_built_and_cuda_brings_nvcc(index, tmp_path):
    stack = PaperStack("torch26")
    index.add_source("kernels", "1.0", "a.cu")
    index.add_source("legacy", "2.0", "setup.py")
    stack.add("kernels", "1.0+cu124")
    (stack.site / "legacy-2.0-py3.12.egg-info").write_text("Name: legacy\nVersion: 2.0\n")
    lab = Lab(stack, tmp_path)
    assert [lab.files[name].build for name in ("kernels", "legacy")] == ["cuda", "plain"]
    assert lab.document["cuda"] == {"nvcc": True}


def test_repositories_folders_and_addresses(tmp_path):
    stack, inside, outside = PaperStack("torch26"), tmp_path / "lab/my ext", tmp_path / "other"
    stack.add("cloned", "1", GIT, requires=["numpy>1", "not-there"])
    stack.add("ext", "1", {"url": package_folder(inside), "dir_info": {}})
    stack.add("mine", "1", {"url": package_folder(outside), "dir_info": {"editable": True}})
    stack.add("gone", "1", {"url": (tmp_path / "gone").as_uri(), "dir_info": {}})
    address = "https://files.example.org/far-1-py3-none-any.whl"
    stack.add("far", "1", {"url": f"{address}?token=hunter2", "archive_info": {}})
    lab = Lab(stack, tmp_path / "lab", offline=True)
    cloned, ext = lab.document["python"]["from_source"]
    assert cloned == f"cloned @ git+{GIT['url']}@{'c' * 40}"
    assert ext.startswith("ext @ ./my%20ext#sha256=")
    assert builds_of(lab.recipe)[1].path == inside
    assert lab.document["python"]["local"] == [f"-e {outside.as_uri()}"]
    assert lab.document["python"]["packages"] == [f"far @ {address}", "numpy>1"]
    assert lab.recipe.lock.parts["wheels"].unlocked == (f"far @ {address}",)
    assert "hunter2" not in lab.text and "token was left out" in lab.notes
    assert f"needs {outside} too" in lab.notes and "gone 1 is left out" in lab.notes


def test_secret_variables_stay_here(tmp_path):
    variables = 'HF_TOKEN = "hunter2hunter2"\nTOKENIZERS_PARALLELISM = "whatever"\n'
    (tmp_path / "own.toml").write_text(f'extends = "tf23"\n[environment]\n{variables}')
    lab = Lab(PaperStack(tmp_path / "own.toml"), tmp_path)
    assert lab.document["environment"] == {"TOKENIZERS_PARALLELISM": "whatever"}
    assert "HF_TOKEN" in lab.notes


def test_paths_in_the_cache_from_an_earlier_release_are_no_change(tmp_path):
    stack = PaperStack("torch26")
    for file in stack.recipe.lock.files("wheels"):
        url = f"file:///root/.cache/gpusetup/files/{file.sha256}/{file.file}"
        stack.add(file.name, file.version, {"url": url, "archive_info": {}})
    assert not now(stack).changes


def test_another_framework_is_refused(tmp_path):
    (stack := PaperStack("torch26")).add("torch", "2.7.0")
    with pytest.raises(Refused, match=r"replaced by 2\.7\.0"):
        Lab(stack, tmp_path)


def test_an_index_out_of_reach_is_an_error_unless_offline(index, tmp_path, monkeypatch):
    (stack := PaperStack("torch26")).add("extra", "1.0")
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("PIP_RETRIES", "0")
    forget_settings()
    with pytest.raises(Unreachable, match=r"extra 1\.0"):
        Lab(stack, tmp_path)
    assert not list(tmp_path.glob("lab.*"))
    assert "extra 1.0 is left out: --offline" in Lab(stack, tmp_path, offline=True).notes


@pytest.mark.parametrize(
    "name", ["lab", "lab.txt", "pyproject.toml", "no/lab.toml", ".", "uv.toml"]
)
def test_bad_places(name, tmp_path):
    (tmp_path / "uv.lock").write_text("version = 1\n")
    with pytest.raises(BadInput):
        freeze(PaperStack("tf23").name, tmp_path / name, True, lambda question: None)
    assert not list(tmp_path.glob("*.toml"))


def test_a_file_is_replaced_only_with_consent(gpusetup, tmp_path):
    PaperStack("tf23")
    (file := tmp_path / "lab.toml").write_text("mine")
    command = ("freeze", "-p", "tf23", "-o", file)
    assert "--yes" in gpusetup.json(*command, status=3)["hint"]
    assert file.read_text() == "mine" and not (tmp_path / "lab.lock").exists()
    assert gpusetup.json(*command, "--yes")["changed"]
    assert not gpusetup.json(*command)["changed"]


def test_a_stored_frozen_stack_opens():
    recipe = choose(Request(profile=str(FIXTURES / "frozen-1/lab.toml"), scope="user")).recipe
    assert recipe.is_locked
    built = {build.name: build.path for build in builds_of(recipe)}
    assert built == {"docopt": None, "ext": FIXTURES / "frozen-1/ext"}


def test_an_export_has_pips_packages_and_nvcc(index, tmp_path):
    stack = PaperStack("torch26", nvcc=True)
    stack.unpack(index.add("top", "1.0"))
    stack.add("ext", "1", {"url": package_folder(tmp_path / "ext"), "dir_info": {}})
    made = export_installer("cloud-init", Request(profile="torch26"), source_for(SOURCE))
    for path, text in written_files(made.text).items():
        (tmp_path / path.rpartition("/")[2]).write_text(text)
    recipe = choose(Request(profile=str(tmp_path / "torch26-custom.toml"), nvcc=True)).recipe
    assert recipe.is_locked and "top" in {file.name for file in recipe.lock.files("wheels")}
    assert "--nvcc" in made.text and "ext is left out" in "".join(made.notes)


def test_a_list_for_pip_says_what_it_cannot_bring(index):
    stack = PaperStack("tf23")
    index.add_source("kernels", "1.0", "a.cu")
    stack.add("kernels", "1.0")
    text = export_requirements(Request(profile="tf23"), None).text
    assert "# pip cannot bring CUDA 10.1 and cuDNN" in text and "# pip cannot bring nvcc" in text
    assert "For Python 3.8" in text and "--no-build-isolation" in text
    assert all("--hash=sha256:" in line for line in text.splitlines() if line[0] != "#")
    with pytest.raises(BadInput, match="no Python"):
        export_requirements(Request(profile="cuda129"), None)
    with pytest.raises(BadInput, match="--with-driver"):
        export_requirements(Request(profile="tf23", with_driver=True), None)


def test_a_bundle_needs_the_wheel_of_what_it_has_no_source_of(index, tmp_path):
    stack = PaperStack("torch26")
    index.add_source("archived", "1.0", "setup.py")
    stack.add("archived", "1.0")
    stack.add("cloned", "1.0", GIT)
    current = now(stack)
    with pytest.raises(Refused) as refused:
        built_wheels_of(current.recipe, current.changes)
    assert "gpusetup add --profile torch26 git+https:" in refused.value.hint

    key = builds_of(current.recipe)[1].key
    wheel = built_wheels.admit(key, write_wheel(tmp_path, "cloned"))
    wheels, notes = built_wheels_of(current.recipe, current.changes)
    assert wheels == {built_wheels.member_of(key, wheel): wheel}
    assert notes[1].startswith("warning: archived is there only as source")


def test_a_bundle_holds_a_wheel_from_an_address_and_no_editable_folder(tmp_path):
    stack, wheel = PaperStack("torch26"), write_wheel(tmp_path / "wheels", "near")
    stack.add("near", "1.0", {"url": wheel.as_uri(), "archive_info": {}})
    editable = {"url": package_folder(tmp_path / "mine"), "dir_info": {"editable": True}}
    stack.add("mine", "1", editable, requires=["numpy"])
    current = now(stack)
    recipe, notes = without_local_folders(current.recipe)
    recipe = with_every_file_locked(recipe, current.changes, offline=True)
    assert "mine is left out" in notes[0] and not recipe.whole_profile.python.local
    assert recipe == rekeyed(recipe) and recipe.lock.files("wheels")[-1].file == wheel.name


def test_an_editable_folder_beside_the_file_travels_with_it(tmp_path):
    stack, url = PaperStack("torch26"), package_folder(tmp_path / "my own")
    stack.add("mine", "1", {"url": url, "dir_info": {"editable": True}})
    lab = Lab(stack, tmp_path)
    assert lab.document["python"]["local"] == ["-e ./my%20own"]
    assert lab.recipe.profile.python.local == (f"-e {url}",) and "warning" not in lab.notes
