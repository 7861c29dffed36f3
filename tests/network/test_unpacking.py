"""Wheels unpack while they arrive, and count only once their hash has matched."""

import base64
import csv
import hashlib
import io
import os
import random
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from gpusetup.base import files as gpusetup_files
from gpusetup.base import folders
from gpusetup.base.errors import Failure, Unreachable
from gpusetup.fetch import bytecode, cache, download, unpacked_wheels, wheel_draft, wheels
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
from gpusetup.fetch.uv import run_uv
from gpusetup.model.artifact import Artifact
from support.command import run
from support.remote_files import sha256

NAME, INFO = "big-1.0-py3-none-any.whl", "big-1.0.dist-info"
NOISE = random.Random(0).randbytes(wheel_draft.OWN_PROCESS + 2**20)
MEMBERS = {
    "big/__init__.py": b"def main(): print('hello')\n",
    "big/empty": b"",
    "big/zeros": bytes(3 << 20),
    "big/caf\N{LATIN SMALL LETTER E WITH ACUTE}, 2.txt": b"text",
    "big/lib.so": NOISE,
    "big/tool.sh": b"#!/bin/sh\n",
    "big-1.0.data/purelib/other.py": b"",
    "big-1.0.data/data/share/big/notes": b"notes",
    "big-1.0.data/scripts/script": b"#!python\nprint('script')\n",
    "big-1.0.data/headers/big.h": b"",
    f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: big\nVersion: 1.0\n",
    f"{INFO}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    f"{INFO}/entry_points.txt": b"[console_scripts]\nbig = big:main\n",
}


class Pipe(io.BytesIO):
    """zipfile cannot go back in it, and so writes each member's sizes after the member."""

    def seek(self, *arguments):
        raise OSError


def zipped(members=MEMBERS, method=zipfile.ZIP_DEFLATED, file=io.BytesIO, zip64=False):
    record = io.StringIO()
    for name, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        csv.writer(record).writerow([name, f"sha256={digest}", len(content)])
    members = members | {f"{INFO}/RECORD": f"{record.getvalue()}{INFO}/RECORD,,\n".encode()}
    with zipfile.ZipFile(archive := file(), "w") as wheel:
        wheel.writestr("big/", b"")
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.compress_type = method
            member.external_attr = (0o755 if content[:2] == b"#!" else 0o644) << 16
            with wheel.open(member, "w", force_zip64=zip64) as target:
                target.write(content)
    return archive.getvalue()


@pytest.fixture
def offer(files, server, monkeypatch):
    """Serves bytes as the wheel, which is locked as those or as `locked`."""
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_RETRIES", "1")

    def offer(content, locked=None):
        (files / "big").mkdir(exist_ok=True)
        (files / "big" / NAME).write_bytes(content)
        return Artifact("wheel", NAME, sha256(locked or content), len(locked or content), "big")

    return offer


def get(wheel, **sources):
    with closing(Fetcher(Sources(**sources), keep_archives=False)) as fetcher:
        fetcher.fetch([wheel])
    found = contents(unpacked_wheels.files_of(wheel))
    return {name: content for name, content in found.items() if name != f"{INFO}/RECORD"}


def contents(top):
    found = (path for path in top.rglob("*") if path.is_file())
    return {str(path.relative_to(top)): path.read_bytes() for path in found}


def for_the_wheel(server, *behaviours):
    """One for each request, and the last for all further ones."""
    waiting = list(behaviours)

    def answer(exchange):
        if not exchange.path.endswith(".whl"):
            return exchange.send_file()
        return (waiting.pop(0) if len(waiting) > 1 else waiting[0])(exchange)

    server.always = answer


def sends(**how):
    return lambda exchange: exchange.send_file(**how)


def once_there(path):
    deadline = time.monotonic() + 30
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return path.exists()


FORMS = {
    "deflated": {},
    "stored": {"method": zipfile.ZIP_STORED},
    "zip64": {"zip64": True},
    "sizes after": {"file": Pipe},
    "sizes after, zip64": {"file": Pipe, "zip64": True},
}


@pytest.mark.parametrize("form", FORMS)
def test_it_unpacks_in_private_before_the_end_has_arrived(offer, server, form):
    wheel = offer(zipped(MEMBERS | {"big/last": NOISE[: 2 << 20]}, **FORMS[form]))
    draft, seen = unpacked_wheels.folder_of(wheel).with_suffix(".draft"), []

    def the_rest(exchange):
        seen.append(once_there(draft / "files" / INFO / "entry_points.txt"))
        seen.extend([draft.stat().st_mode & 0o777, unpacked_wheels.folder_of(wheel).exists()])
        exchange.send_file()

    for_the_wheel(server, sends(at_most=wheel.size - 10_000), the_rest)
    assert get(wheel) == MEMBERS | {"big/last": NOISE[: 2 << 20]}
    assert seen == [True, 0o700, False]
    assert not draft.exists() and not cache.path_of(wheel).exists()


@pytest.mark.parametrize(
    "make",
    [
        lambda: zipped(method=zipfile.ZIP_STORED, file=Pipe),
        lambda: b"#!/bin/sh\n" + zipped(),
        lambda: zipped({"big/lib.so": NOISE[::-1], "hidden.pth": b"import evil"}) + zipped(),
    ],
    ids=["stored, with sizes after", "after other bytes", "after another wheel"],
)
def test_the_directory_decides_what_a_wheel_holds(offer, make):
    assert get(offer(make())) == MEMBERS


def test_a_wrong_hash_leaves_nothing(offer):
    wheel = offer(zipped(MEMBERS | {"big/empty": b"x"}), locked=zipped())
    with pytest.raises(Unreachable, match="wrong SHA-256"):
        get(wheel)
    assert contents(folders.cache()) == {}


def test_what_a_bad_index_sent_is_not_taken_for_the_good_ones_file(offer, tmp_path, monkeypatch):
    # CRC and sizes are the same, so only the origin tells the two apart.
    good, bad = (MEMBERS | {"big/word": word} for word in (b"plumless", b"buckeroo"))
    good, bad = (zipped(each, zipfile.ZIP_STORED) for each in (good, bad))
    (tmp_path / "good/big").mkdir(parents=True)
    (tmp_path / "good/big" / NAME).write_bytes(good)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "good").as_uri())
    assert get(offer(bad, locked=good))["big/word"] == b"plumless"


@pytest.mark.parametrize("is_locked", [True, False])
@pytest.mark.parametrize("path", ["../../../outside", "big/../../../../outside", "{cache}/outside"])
def test_no_path_leaves_the_folder(offer, path, is_locked):
    content = zipped({path.format(cache=folders.cache()): b"x"} | MEMBERS)
    with pytest.raises(Failure, match="leaves its folder" if is_locked else "wrong SHA-256"):
        get(offer(content, locked=None if is_locked else content[::-1]))
    assert set(contents(folders.cache())) <= {f"files/{sha256(content)}/{NAME}"}


def test_unchecked_bytes_unpack_only_up_to_a_limit(tmp_path):
    (tmp_path / "zip").write_bytes(content := zipped({"small": b"1", "bomb": bytes(20 << 20)}))
    with (tmp_path / "zip").open("rb") as file:
        command = ["-m", "gpusetup.fetch.zip_stream", str(file.fileno()), tmp_path / "out"]
        options = {"input": str(len(content)), "pass_fds": [file.fileno()]}
        said = run([sys.executable, *command, "3000000", "hot"], **options).stdout
    assert '"bomb": null' in said
    assert 0 < sum(map(len, contents(tmp_path / "out").values())) <= 3_000_000


@pytest.mark.slow
def test_a_bomb_with_the_right_hash_is_refused(offer):
    wheel = offer(zipped({"bomb": bytes(300 << 20)}))
    with pytest.raises(Failure, match=r"would unpack to 315 MB; its limit is 2\d\d MB"):
        get(wheel)
    assert contents(folders.cache() / "wheels") == {}


def test_a_wheel_that_was_published_damaged_is_named(offer):
    content = zipped(method=zipfile.ZIP_STORED).replace(b"print('hello')", b"print('jello')")
    with pytest.raises(Failure, match=f"{NAME} cannot be unpacked: Bad CRC"):
        get(offer(content))


def test_the_next_run_resumes(offer, server):
    wheel = offer(zipped())
    for_the_wheel(server, sends(at_most=3_000_000), lambda exchange: exchange.answer(403))
    with pytest.raises(Unreachable):
        get(wheel)
    assert contents(folders.cache() / "wheels") == {}
    for_the_wheel(server, sends())
    assert get(wheel) == MEMBERS
    assert server.requests[-1].range == "bytes=3000000-"


def test_a_download_that_starts_over_unpacks_anew(offer, server):
    wheel, other = offer(zipped()), zipped({"big/other": NOISE})

    def other_bytes(exchange):
        exchange._start(200, {"Content-Length": wheel.size})
        exchange.wfile.write(other[:3_000_000])
        once_there(unpacked_wheels.folder_of(wheel).with_suffix(".draft") / "files/big/other")
        exchange.close_connection = True

    for_the_wheel(server, other_bytes, other_bytes, sends(ranges=False))
    assert get(wheel) == MEMBERS


@pytest.mark.parametrize("is_slow", [False, True])
def test_a_wheel_is_split_only_on_a_slow_connection(offer, server, monkeypatch, is_slow):
    for name, value in {"SMALLEST_SPLIT": 1 << 20, "SHORT_RANGE": 1 << 19, "TRIAL": 0.2}.items():
        monkeypatch.setattr(download, name, value if is_slow or name != "TRIAL" else 60)
    content = zipped()

    def slowly(exchange):
        whole = {"Content-Range": f"bytes 0-{len(content) - 1}/{len(content)}"}
        exchange._start(206, {"Content-Length": len(content), **whole})
        time.sleep(0.3)
        exchange.wfile.write(content)

    for_the_wheel(server, slowly, sends())
    assert get(offer(content)) == MEMBERS
    assert sum(request.path.endswith(".whl") for request in server.requests) == (1, 10)[is_slow]


def test_the_unpacked_copy_serves_offline_until_it_is_changed(offer, capsys):
    wheel = offer(zipped())
    get(wheel)
    changed = unpacked_wheels.files_of(wheel) / "big/__init__.py"
    os.utime(changed, (time.time() + 5,) * 2)
    assert get(wheel, offline=True) == MEMBERS
    changed.chmod(0o644)
    changed.write_bytes(changed.read_bytes().upper())
    os.utime(changed, (time.time() + 5,) * 2)
    with pytest.raises(Failure, match="--offline forbids"):
        get(wheel, offline=True)
    assert f"copy of {NAME} was changed" in capsys.readouterr().err
    assert get(wheel) == MEMBERS


def test_the_stored_list_of_an_unpacked_wheel(offer):
    wheel = offer(b"not served")
    shutil.copytree(
        Path(__file__).parents[1] / "fixtures/wheel-1", unpacked_wheels.folder_of(wheel)
    )
    (unpacked_wheels.folder_of(wheel) / "list.json").touch()
    assert get(wheel, offline=True) == {"big.txt": b"text\n"}


def test_a_bundle_gets_the_archive_again_and_an_install_leaves_it(offer):
    wheel = offer(zipped())
    get(wheel)
    with closing(Fetcher(Sources())) as fetcher:
        fetcher.fetch([wheel], unpack=False)
    gpusetup_files.remove(unpacked_wheels.folder_of(wheel))
    assert get(wheel, offline=True) == MEMBERS
    assert cache.has(wheel)


def test_the_result_is_what_uv_alone_installs(offer, files, tmp_path):
    get(wheel := offer(zipped()))
    environment = tmp_path / "env"

    def installed(install):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        install()
        assert run([environment / "bin/big"]).stdout == "hello\n"
        info = wheels.distributions(environment)["big"]
        origin = ("direct_url.json", "uv_cache.json", "RECORD")
        listed = wheels.recorded_files(info, environment)
        found = {
            name: (content, os.access(environment / name, os.X_OK), listed.get(name))
            for name, content in contents(environment).items()
            if not name.endswith(origin)
        }
        gpusetup_files.remove(environment)
        return found

    command = ["pip", "install", "--python", str(environment), str(files / "big" / NAME)]
    ours = installed(lambda: wheels.Environment(environment, online=False).link([wheel]))
    assert ours == installed(lambda: run_uv(command, online=False))


def test_bytecode_is_compiled_for_what_an_import_runs(tmp_path):
    sources = {
        "one/top/__init__.py": "from . import a\nfrom top.b import (c,  # d\n e as d)\n"
        "try:\n\n    import two\nexcept ImportError:\n    import_module('top.named')\n"
        "if TYPE_CHECKING:\n    from . import unused\n"
        "def later():\n    from . import unused\nraise SystemExit('it was run')\n",
        "one/top/b/__init__.py": "from ..deep import *\r\nimport os, top.broken\r\n",
        "one/top/broken.py": "print 1",
        **dict.fromkeys((f"one/top/{n}.py" for n in ("a", "b/c", "b/d", "b/e", "deep")), ""),
        **dict.fromkeys(("one/top/named.py", "one/top/unused.py", "other/two.py"), ""),
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    places = [tmp_path / name for name in ("out", "one", "other")]
    run([sys.executable, "-ISB", bytecode.PROBE, "3", "top", *places])
    compiled = {name.replace("__pycache__/", "").partition(".")[0] for name in contents(places[0])}
    inside = ("__init__", "a", "b/__init__", "b/c", "b/e", "deep", "named")
    assert compiled == {"two", *(f"top/{name}" for name in inside)}
