"""The sizes that a plan gives, before and after resolving."""

import json
import os
import re

import pytest

from gpusetup.catalog.loading import catalogue_lock
from gpusetup.catalog.locks import read_lock
from gpusetup.fetch import cache
from gpusetup.fetch.sizes import learn_sizes
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact
from support.command import EXECUTABLE
from support.package_index import PackageIndex
from support.server import serve
from support.terminal import converse


def locked_bytes(name, *parts):
    lock = read_lock(catalogue_lock(name))
    return sum(file.size for part in parts or lock.parts for file in lock.files(part))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A profile whose index lists no sizes, and which prefers a pin that cannot hold."""
    index = PackageIndex(tmp_path / "index")
    wheels = [index.add("top", "1.0", requires=["base>=2"]), index.add("base", "2.0")]
    wheels += [index.add(tool, "60.0") for tool in ("pip", "setuptools")]
    index.add("base", "1.0")
    with index.served():
        for name in ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        profile = tmp_path / "lab.toml"
        profile.write_text(
            '[python]\nversion = "3.12"\npackages = ["top"]\nprefer = ["base==1.0"]\n'
        )
        lock = json.loads(catalogue_lock("tf222").read_text())
        lock["parts"] = {"python": lock["parts"]["python"]}
        profile.with_suffix(".lock").write_text(json.dumps(lock))
        yield profile, sum(each.stat().st_size for each in wheels) + locked_bytes("tf222", "python")


def test_a_locked_plan_is_exact(gpusetup):
    download = gpusetup.json("plan", "-p", "tf23", "--user")["download"]
    assert download == {"bytes": locked_bytes("tf23"), "exact": True}


def test_an_unlocked_plan_is_an_estimate_and_writes_nothing(gpusetup, home, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.8.0\nvllm\n")
    download = gpusetup.json("plan", "--for", tmp_path)["download"]
    assert not download["exact"] and download["bytes"] > locked_bytes("torch28") + 10**8
    text = gpusetup("plan", "--for", tmp_path).stdout
    assert re.search(r"Download: about [\d.]+ GB.*estimate.*--resolve", text)
    assert not any(home.iterdir())


def test_resolving_gives_sizes_that_the_index_does_not_list(gpusetup, lab):
    profile, size = lab
    plan = gpusetup.json("plan", "-p", profile, "--resolve")
    assert plan["download"] == {"bytes": size, "exact": True}
    assert ("base", "2.0") in [(file["name"], file["version"]) for file in plan["files"]]


def test_install_asks_with_exact_versions_and_the_pin_that_it_loosened(lab):
    status, screen = converse([EXECUTABLE, "install", "-p", lab[0]], "n")
    shown = " ".join(screen.partition("Go ahead?")[0].split())
    assert status == 3 and "Your packages: top 1.0." in shown and "estimate" not in shown
    assert "base==1.0 does not work in lab; taking 2.0. top needs base>=2." in shown


def test_resolving_needs_the_network(gpusetup):
    assert "exclude each other" in gpusetup("plan", "--resolve", "--offline", status=2).stderr


@pytest.mark.parametrize(
    ("behaviour", "size"),
    [
        (lambda exchange: exchange.send_file(), 5000),
        (lambda exchange: exchange.send_file(ranges=False), 5000),
        (lambda exchange: exchange.send_file(ranges=False, length=False), None),
        (lambda exchange: exchange.answer(404, b"gone"), None),
        (lambda exchange: exchange.answer(200, b"log in", {"Content-Type": "text/html"}), None),
    ],
)
def test_a_mirror_is_asked_for_the_size_of_nvidias_file(tmp_path, behaviour, size):
    (tmp_path / "cuda.run").write_bytes(bytes(5000))
    file = Artifact("nvidia", "cuda.run", "0" * 64, None, "https://developer.nvidia.com/cuda.run")
    with serve(tmp_path) as server:
        server.always = behaviour
        assert learn_sizes([file], Sources(mirror=server.url)).get(file) == size


def test_a_file_on_disk_is_no_download(gpusetup, tmp_path):
    file = read_lock(catalogue_lock("tf23")).files("cudnn")[0]
    with (tmp_path / file.file).open("wb") as sparse:
        sparse.truncate(file.size)
    plan = gpusetup.json("plan", "-p", "tf23", "--user", "--from", tmp_path)
    assert plan["download"]["bytes"] == locked_bytes("tf23") - file.size


def test_room_counts_only_the_archives_that_unpack_at_once():
    size = 10**8
    few, many = (
        {Artifact("wheel", f"{n}.whl", str(n), size, "unmeasured"): size for n in range(count)}
        for count in (2, 9)
    )
    assert cache.room_for_all(few).most == 2 * int(size * cache.GROWTH) + 2 * size
    assert cache.room_for_all(many).most == 9 * int(size * cache.GROWTH) + 3 * size
