"""Living with stacks: side by side, the user's own packages, repair, undo and sharing."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.command import run
from support.server import serve

pytestmark = pytest.mark.usefixtures("cached")


def write_profile(folder, name, *packages):
    path = folder / f"{name}.toml"
    path.write_text(f'[python]\nversion = "3.8"\npackages = {json.dumps(packages)}\n')
    return path


def version_in(gpusetup, stack, package):
    code = f"import {package}; print({package}.__version__)"
    return gpusetup("run", "-p", stack, "--", "python", "-c", code).stdout.strip()


def six_of(result):
    return Path(result["folder"], "env/lib/python3.8/site-packages/six.py")


def test_side_by_side(gpusetup, tiny, tmp_path):
    first = gpusetup.json("install", "-p", tiny)
    second = gpusetup.json("install", "-p", write_profile(tmp_path, "other", "six==1.15.0"))
    assert {s["name"]: s["default"] for s in gpusetup.json("list")["stacks"]} == {
        "tiny": True,
        "other": False,
    }
    assert version_in(gpusetup, "other", "six") == "1.15.0"
    interpreters = (Path(r["folder"], "python/lib/python3.8/os.py") for r in (first, second))
    assert os.path.samefile(*interpreters)

    inside = {"PATH": f"{Path(first['python']).parent}:/usr/bin:/bin"}
    assert "/tiny/" not in gpusetup("run", "-p", "other", "printenv", "PATH", env=inside).stdout
    gpusetup("run", "--", "sh", "-c", "exit 7", status=7)
    gpusetup("run", "--", "no-such-command", status=127)
    assert "other" in gpusetup("run", "-p", "tf23", "true", status=2).stderr

    gpusetup("use", "other")
    assert gpusetup.json("plan")["profile"] == "other"
    assert gpusetup.json("install", "-p", "tiny")["changed"] is False
    gpusetup("undo", "--yes")
    assert "gpusetup" not in run(["bash", "-ic", "echo $PATH"]).stdout.replace(
        os.environ["PATH"], ""
    )


def test_the_users_packages_and_files_outlive_repair_and_uninstall(gpusetup, tmp_path):
    profile = write_profile(tmp_path, "mine", "six==1.16.0", "idna==3.2")
    installed = gpusetup.json("install", "-p", profile)
    gpusetup("run", "--", "pip", "install", "-q", "toml==0.10.2", "idna==3.4")
    Path(installed["folder"], "notes.txt").write_text("mine")
    assert gpusetup.json("install", "-p", profile)["changed"] is False

    def assert_all_there():
        found = [version_in(gpusetup, "mine", name) for name in ("six", "toml", "idna")]
        assert found == ["1.16.0", "0.10.2", "3.4"]
        assert Path(installed["folder"], "notes.txt").read_text() == "mine"
        assert gpusetup.json("plan")["changed"] is False

    six_of(installed).unlink()
    assert "six.py is missing" in gpusetup("install").stderr
    assert_all_there()
    gpusetup("uninstall", "-p", "mine", status=3)
    assert "idna, toml" in gpusetup("uninstall", "-p", "mine", "--yes").stdout
    assert not Path(installed["folder"]).exists()
    profile.unlink()
    gpusetup("undo", "--yes", "--offline")
    assert_all_there()


def test_a_changed_file_spoils_neither_the_cache_nor_another_stack(gpusetup, tiny, tmp_path):
    first = gpusetup.json("install", "-p", tiny)
    shared = [six_of(first), Path(first["folder"], "python/lib/python3.8/this.py")]
    originals = [path.read_bytes() for path in shared]
    for path in shared:
        assert path.stat().st_mode & 0o222 == 0
        path.chmod(0o644)
        path.write_bytes(path.read_bytes().replace(b"a", b"b"))

    second = gpusetup.json("install", "-p", write_profile(tmp_path, "other", "six==1.16.0"))
    assert [Path(str(p).replace("/tiny/", "/other/")).read_bytes() for p in shared] == originals
    assert second["changed"] and gpusetup.json("install", "-p", tiny)["changed"]
    assert [path.read_bytes() for path in shared] == originals


def test_clean_frees_the_cache_and_the_stack_keeps_working(
    gpusetup, tiny, cached, home, monkeypatch
):
    gpusetup("install", "-p", tiny)
    monkeypatch.delenv("XDG_CACHE_HOME")
    (download := home / ".cache/gpusetup/files" / ("0" * 64)).mkdir(parents=True)
    (download / "big.whl").write_bytes(bytes(100_000))
    gpusetup("clean", status=3)
    assert gpusetup.json("clean", "--yes")["freed"] >= 100_000
    assert gpusetup.json("undo", "--yes")["changed"] is False
    assert version_in(gpusetup, "tiny", "six") == "1.16.0"


def test_a_login_in_a_profile_reaches_no_record(gpusetup, tmp_path, home):
    profile = write_profile(tmp_path, "private", "six==1.16.0")
    (tmp_path / "empty").mkdir()
    with serve(tmp_path / "empty") as server:
        index = server.url.replace("//", "//ann:hunter2@")
        profile.write_text(f'{profile.read_text()}index = "{index}/simple"\n')
        gpusetup("install", "-p", profile)
    profile.unlink()
    assert gpusetup.json("install", "-p", "private", "--offline")["changed"] is False
    run(["grep", "-r", "hunter2", home], status=1)


def test_bad_requests(gpusetup, tmp_path):
    (tmp_path / "taken/tf23").mkdir(parents=True)
    (tmp_path / "taken/tf23/thesis.tex").touch()
    for arguments, status, cause in [
        (["install", "--user", "--system"], 2, "exclude"),
        (["install", "-p", "tf32"], 2, "tf32"),
        (["plan", "--from", tmp_path / "nowhere"], 2, "no such folder"),
        (["plan", "-p", "tf23", "--prefix", tmp_path / "a:b"], 2, "colon"),
        (["plan", "-p", "tf23", "--prefix", tmp_path / "taken"], 3, "not a stack"),
        (["uninstall", "-p", "tf23", "--prefix", tmp_path / "taken", "-y"], 3, "not a stack"),
        (["plan", "-p", "tf23", "--gpu", "RTX 4090"], 3, "8.9"),
        (["install", "-p", "tf23", "--bogus"], 2, "--bogus"),
        (["use", "tf23"], 2, "tf23"),
    ]:
        assert cause in gpusetup.json(*arguments, status=status)["error"], arguments
    assert gpusetup.json("plan", "-p", "tf23", "--user", "--gpu=4090", "--force")["changed"]
    assert gpusetup.json("uninstall", "-p", "tf23")["changed"] is False


def test_completion_knows_profile_names(gpusetup):
    typed = {"_GPUSETUP_COMPLETE": "complete_bash", "COMP_CWORD": "3"}
    offered = gpusetup(env=typed | {"COMP_WORDS": "gpusetup install --profile tf2"}).stdout
    assert {"tf23", "tf215"} <= set(offered.split())


def test_a_shared_stack_on_another_file_system(root, tiny):
    root.add_user("alice")
    root.add_user("bob", sudo=False)
    shutil.copy(tiny, root.path("/srv"))
    root.sh("mount -t tmpfs -o mode=755 tmpfs /opt")
    before = root.changes("/etc", "/var/lib/gpusetup", "/home/bob")
    alice = root.gpusetup_as("alice", ("sh", "-c", 'umask 077; exec "$@"', "-"))
    bob = root.gpusetup_as("bob")
    assert (
        "may not write"
        in bob("install", "-p", "/srv/tiny.toml", "--prefix=/opt/x", status=3).stderr
    )
    options = ("-p", "/srv/tiny.toml", "--prefix", "/opt/lab stacks", "--all-users")
    python = alice.json("install", *options)["python"]

    assert alice.json("install", *options)["changed"] is False
    used = "command -v python; python -c 'import six'"
    assert root.run(["bash", "-lc", used], user="bob").stdout.strip() == python
    assert root.run(["find", "/opt/", "-writable", "-o", "!", "-readable"], user="bob").stdout == ""
    assert bob.json("list")["stacks"][0]["default"]
    bob("uninstall", "-p", "tiny", "--yes", status=3)

    alice("uninstall", "-p", "tiny", "--yes")
    root.sh("rm -rf /home/bob/.local")
    assert root.sh("ls -A /opt") == ""
    assert root.changes("/etc", "/var/lib/gpusetup", "/home/bob") == before
    root.gpusetup_as("alice", ("sudo",))("undo", "--yes")
    assert root.run(["bash", "-lc", used], user="bob").stdout.strip() == python
