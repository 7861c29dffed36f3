"""A project's own index, through the command. The public one has a higher version of its package.

The framework is a stand-in, in a version and on a Python that no shipped lock has.
"""

import json
import shutil
from types import SimpleNamespace

import pytest

from support.channel import PYTHON, write_channel
from support.command import run
from support.exports import SOURCE, written_files
from support.remote_files import write_wheel
from support.server import Exchange, serve

TORCH = "2.3.0" if PYTHON == "3.12" else "2.5.0"
STAND_IN = f"""
__version__ = "{TORCH}"
class tensor(list):
    __matmul__ = lambda self, other: self
    tolist = lambda self: [[19.0, 22.0], [43.0, 50.0]]
"""
BACKEND = """
import pathlib, shutil
def build_wheel(folder, *others, **more):
    [wheel] = pathlib.Path().glob("*.whl")
    return pathlib.Path(shutil.copy(wheel, folder)).name
"""
TOKEN = "hunter2token"

pytestmark = pytest.mark.slow


def publish(index, name, version="1.0", code=None, **more):
    code = f"origin = {index.name!r}" if code is None else code
    return write_wheel(index / name, name, version, code, **more)


@pytest.fixture
def lab(gpusetup, home, tmp_path, monkeypatch):
    public, private, project = (tmp_path / name for name in ("public", "private", "paper"))
    publish(public, "torch", TORCH, STAND_IN, requires=["sympy"])
    for name in ("torchvision", "sympy", "pip", "setuptools", "labtool", "labcore", "tqdm"):
        publish(public, name, "9.0")
    publish(private, "labtool", requires=["labcore"])
    publish(private, "labcore")
    write_channel(public)
    project.mkdir()
    (project / ".python-version").write_text(PYTHON)

    def command(lines, verb="install", *options, **more):
        (project / "requirements.txt").write_text(f"{lines}\ntorch=={TORCH}\nlabtool\n")
        return gpusetup(verb, "--for", project, "--cpu", "--json", *options, **more)

    with serve(public) as open_to_all, serve(private, login=f"ann:{TOKEN}") as closed:
        (home / ".condarc").write_text(f"channel_alias: {open_to_all.url}\n")
        monkeypatch.setenv("PIP_INDEX_URL", open_to_all.url)
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("TOKEN", TOKEN)
        url = closed.url.replace("://", "://ann:${TOKEN}@")
        yield SimpleNamespace(
            run=command, url=url, public=open_to_all, private=closed, project=project
        )


def origins(result, *names):
    code = f"print(*(__import__(name).origin for name in {names}))"
    return run([json.loads(result.stdout)["python"], "-c", code]).stdout.split()


def asked_in_public(lab):
    return [request.path for request in lab.public.requests if "lab" in request.path]


def assert_no_token(home, *results):
    """The cache is the user's own, and uv keeps addresses there."""
    files = [path for path in home.glob(".local/**/*") if path.is_file() and not path.is_symlink()]
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    assert not any(TOKEN in result.stdout + result.stderr for result in results)


def test_install_repair_and_undo_ask_only_the_private_index(lab, gpusetup, home):
    first = lab.run(f"--index-url {lab.url}")
    assert origins(first, "labtool", "labcore", "sympy") == ["private", "private", "public"]
    stack = json.loads(first.stdout)
    by_name = ("install", "-p", stack["profile"])
    assert not json.loads(lab.run(f"--index-url {lab.url}").stdout)["changed"]
    assert not gpusetup.json(*by_name, env={"TOKEN": ""})["changed"]

    next(home.glob(".local/**/site-packages/labtool.py")).unlink()
    shutil.rmtree(home / ".cache")
    unset = gpusetup(*by_name, env={"TOKEN": ""}, status=2)
    assert "requirements.txt, line 1: the variable TOKEN is not set" in unset.stderr
    refused = gpusetup(*by_name, env={"TOKEN": "expired"}, status=1)
    assert "401" in refused.stderr
    repaired = gpusetup(*by_name)
    assert origins(first, "labtool") == ["private"]

    gpusetup("uninstall", "-p", stack["profile"], "--yes")
    shutil.rmtree(home / ".cache")
    undone = gpusetup("undo", "--yes")
    assert origins(first, "labtool") == ["private"] and not asked_in_public(lab)
    assert_no_token(home, first, refused, repaired, undone)


@pytest.mark.parametrize("option", ["--index-url", "--extra-index-url"])
def test_an_index_that_cannot_be_used_is_an_error(lab, home, option):
    line = f"{option} {lab.url}"
    results = {"401": lab.run(line, env={"TOKEN": "expired"}, status=1)}
    lab.private.always = lambda exchange: exchange.answer(403)
    results["403"] = lab.run(line, status=1)
    lab.private.always = Exchange.reset
    results["kept breaking"] = lab.run(line, status=1)
    assert all(cause in result.stderr for cause, result in results.items())
    assert not asked_in_public(lab)
    assert_no_token(home, *results.values())


def test_a_package_that_it_lacks_is_an_error_and_a_token_in_its_path_is_hidden(lab, home):
    (lab.private.folder / TOKEN).symlink_to(".")
    shutil.rmtree(lab.private.folder / "labcore")
    missing = lab.run(f"-i {lab.url}/${{TOKEN}}", status=1)
    assert "labcore was not found" in missing.stderr and not asked_in_public(lab)
    lab.private.always = lambda exchange: exchange.answer(403)
    assert_no_token(home, missing, lab.run(f"-i {lab.url}/${{TOKEN}}", status=1))


def test_a_mirror_or_a_full_folder_needs_no_other_index(lab):
    wheels = lab.project / "wheels"
    wheels.mkdir()
    for wheel in lab.public.folder.glob("[!l]*/*.whl"):
        shutil.copytree(wheel.parent, lab.private.folder / wheel.parent.name)
    for wheel in lab.private.folder.glob("*/*.whl"):
        shutil.copy(wheel, wheels)
    for lines in (f"-i {lab.url}", "--no-index\n-f wheels"):
        assert origins(lab.run(lines), "labtool", "labcore") == ["private"] * 2
    assert all(request.path.startswith("/conda-forge") for request in lab.public.requests)


def test_extra_indexes_compete_as_in_pip_but_not_in_silence(lab, tmp_path):
    wheel = publish(tmp_path / "second", "other")
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    publish(lab.private.folder, "labcore", "10.0")
    publish(lab.private.folder, "labtool", "10.0", requires=["labcore", "tqdm"])
    publish(lab.private.folder, "tqdm")

    def dated(exchange):
        """As on the real one. uv prefers whatever has a date that is early enough."""
        folder = lab.public.folder / exchange.asked.path.strip("/")
        if not folder.is_dir():
            return exchange.send_file()
        more = {"hashes": {}, "upload-time": "2020-01-01T00:00:00Z"}
        files = [{"filename": file.name, "url": file.name, **more} for file in folder.iterdir()]
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": folder.name, "files": files})
        headers = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        return exchange.answer(200, page.encode(), headers)

    lab.public.always = dated
    publish(lab.public.folder, "other", "0.1")
    second = (tmp_path / "second").as_uri()
    result = lab.run(f"--extra-index-url {lab.url}\n--extra-index-url {second}\nother")
    found = origins(result, "labtool", "labcore", "other", "tqdm")
    assert found == ["private", "private", "second", "public"]
    assert result.stderr.count("warning:") == 1 and "tqdm 9.0 is not the tqdm of" in result.stderr


def test_a_pyprojects_index_and_folder_win_over_the_public_index(lab, gpusetup):
    own = lab.project / "own"
    write_wheel(own, "own", code="origin = 'built'")
    publish(lab.public.folder, "own", "9.0")
    (own / "labbuild.py").write_text(BACKEND)
    (own / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "labbuild"\nbackend-path = ["."]\n'
    )
    (lab.project / "pyproject.toml").write_text(
        f'[project]\ndependencies = ["torch=={TORCH}", "labtool", "tqdm", "own"]\n'
        f'[tool.uv]\nsources.own.path = "own"\nindex = [{{ url = "{lab.url}" }}]\n'
    )
    result = gpusetup("install", "--for", lab.project, "--cpu", "--json")
    assert origins(result, "labcore", "tqdm", "own") == ["private", "public", "built"]
    assert not asked_in_public(lab)


def test_a_build_takes_its_tools_from_the_private_index(lab):
    publish(lab.private.folder, "labbuild", code=BACKEND)
    publish(lab.public.folder, "labbuild", "9.0", code="raise SystemExit('the public one')")
    write_wheel(lab.project / "own", "own", code="origin = 'built'")
    system = '[build-system]\nrequires = ["labbuild", "setuptools"]\nbuild-backend = "labbuild"\n'
    (lab.project / "own/pyproject.toml").write_text(system)
    assert origins(lab.run(f"-i {lab.url}\n./own"), "own") == ["built"]
    assert not asked_in_public(lab)


def test_condas_packages_and_an_address_among_the_constraints(lab, gpusetup):
    (lab.project / "pins.txt").write_text(
        f"labcore @ {lab.url}/labcore/labcore-1.0-py3-none-any.whl"
    )
    publish(lab.private.folder, "labcore", "2.0", code="origin = 'newer'")
    pip = json.dumps([f"-i {lab.url}", "-c pins.txt", "labtool"])
    text = f"dependencies:\n- pytorch={TORCH}\n- tqdm\n- pip: {pip}\n"
    (lab.project / "environment.yml").write_text(text)
    result = gpusetup("install", "--for", lab.project, "--cpu", "--json")
    assert origins(result, "labtool", "labcore", "tqdm") == ["private", "private", "public"]
    assert not asked_in_public(lab)


def test_an_export_has_no_token_and_installs_with_netrc(lab, gpusetup, home, tmp_path):
    result = lab.run(f"-i {lab.url}", "export", "-f", "cloud-init", "--source", SOURCE)
    assert "~/.netrc" in result.stderr
    for name, text in written_files(json.loads(result.stdout)["text"]).items():
        assert TOKEN not in text
        (tmp_path / name.rpartition("/")[2]).write_text(text)
    [profile] = tmp_path.glob("*.toml")
    shutil.rmtree(lab.project)
    assert "401" in gpusetup("install", "-p", profile, status=1).stderr
    (home / ".netrc").write_text(f"machine 127.0.0.1 login ann password {TOKEN}\n")
    installed = gpusetup("install", "-p", profile, "--json")
    assert origins(installed, "labtool") == ["private"] and not asked_in_public(lab)
    assert "Resolving" not in installed.stderr
