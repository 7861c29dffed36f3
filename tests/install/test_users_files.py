"""What gpusetup cannot make again is in place or in the backups, and the output says where."""

import os
import re
import stat
from pathlib import Path

import pytest

from gpusetup.transaction.disposal import Disposal
from support import users_work
from support.command import run
from support.dying import RECOVER, meets_fate

OLD = ("--profile", "/srv/old.toml", "--system", "--yes")
SITE = "env/lib/python3.8/site-packages"
TOOLKIT = "/usr/local/cuda-10.1"
TINY = '[python]\nversion = "3.8"\npackages = ["six==1.16.0"]\n'


def place_in(text, home):
    """The folder that the last note on backups names."""
    place = re.findall(r"Backed up .* in (.*), until `clean`", text)[-1]
    return place.replace("~", str(home), 1)


def contents(folder):
    return [p.read_bytes() for p in Path(folder).rglob("*") if p.is_file() and not p.is_symlink()]


def patch(path, line=b"# my patch\n"):
    content = path.read_bytes() + line
    path.unlink()
    path.write_bytes(content)
    return content


@pytest.fixture
def stack(gpusetup, cached, tiny):
    return Path(gpusetup.json("install", "-p", tiny)["folder"])


def test_a_plain_life_leaves_no_backup(gpusetup, stack, home):
    gpusetup("run", "--", "pip", "--version")
    (stack / SITE / "six.py").unlink()
    said = [gpusetup(*words, "--yes") for words in (["install"], ["uninstall"], ["undo"], ["undo"])]
    assert not any("Backed up" in each.stdout + each.stderr for each in said)
    assert not stack.exists() and not (home / ".local/state/gpusetup/kept").exists()


@pytest.mark.parametrize("record", ["recipe.json", "env/.gpusetup-files.json", "stack.json"])
def test_a_damaged_record_proves_nothing(gpusetup, stack, home, record):
    (stack / SITE / "mine.py").write_text("my module")
    (stack / "notes.txt").write_text("my notes")
    patched = patch(stack / SITE / "six.py")
    os.truncate(stack / record, 40)

    said = gpusetup("uninstall", "-p", "tiny", "--yes").stdout
    assert {b"my module", b"my notes", patched} <= set(contents(place_in(said, home)))
    assert not stack.exists()
    if record == "recipe.json":
        assert "`undo` cannot install it again" in said and "installs it again" not in said
        return
    gpusetup("undo", "--yes")
    assert (stack / SITE / "six.py").read_bytes() == patched
    gpusetup("run", "-p", "tiny", "--", "test", "-s", stack / SITE / "mine.py")


def test_a_patch_outlives_a_repair_and_the_uninstall_after_it(gpusetup, stack, home):
    six, hook = stack / SITE / "six.py", stack / SITE / "_gpusetup_stack.py"
    (stack / SITE / "mine.py").write_text("my module")
    patches = {patch(six), patch(hook)}
    said = gpusetup("install").stdout
    assert "six.py" in said and patches <= set(contents(place_in(said, home)))
    assert b"my patch" not in six.read_bytes()

    said = gpusetup("uninstall", "--yes").stdout
    assert patches == set(contents(place_in(said, home)))
    assert contents(home / ".local/state/gpusetup/kept").count(b"my module") == 1
    assert "six.py" in gpusetup("clean", "--dry-run").stdout


def test_a_patch_that_keeps_size_and_time_and_bytecode_without_its_source(gpusetup, stack, home):
    six = stack / SITE / "six.py"
    facts, patched = six.stat(), six.read_bytes().replace(b"Benjamin", b"Somebody")
    six.unlink()
    six.write_bytes(patched)
    os.utime(six, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    (stack / SITE / "licensed.pyc").write_text("the only copy")
    said = gpusetup("uninstall", "--yes").stdout
    assert set(contents(place_in(said, home))) == {patched, b"the only copy"}


def test_a_folder_keeps_its_mode_and_a_repository_stays_one(gpusetup, stack, home):
    private = stack / SITE / "private"
    private.mkdir(mode=0o700)
    git = ["git", "-C", private, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "first"], ["pack-refs", "--all"]):
        run([*git, *words])

    def assert_whole(folder):
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        assert "first" in run(["git", "--git-dir", folder / ".git", "log"]).stdout

    (stack / SITE / "six.py").unlink()
    gpusetup("install")
    assert_whole(private)
    assert_whole(Path(place_in(gpusetup("uninstall", "--yes").stdout, home), "private"))
    assert "Backed up" not in gpusetup("undo", "--yes").stdout
    assert_whole(private)
    assert_whole(Path(place_in(gpusetup("undo", "--yes").stdout, home), "private"))


def test_lines_inside_the_rc_block(gpusetup, stack, home):
    rc = home / ".bashrc"
    rc.write_text(rc.read_text().replace("# <<< gpusetup", "alias mine=true\n# <<< gpusetup"))
    edited = rc.read_bytes()
    assert contents(place_in(gpusetup("use", "--none").stdout, home)) == [edited]


@pytest.mark.network
def test_work_done_after_a_kill_during_the_proof(machine):
    machine.write("/srv/tiny.toml", TINY)
    stack, install = "/root/.local/share/gpusetup/stacks/tiny", ("install", "-p", "/srv/tiny.toml")
    machine.gpusetup("lock", "/srv/tiny.toml")
    machine.gpusetup(*install)
    lines = machine.sh("cat /root/.local/state/gpusetup/journal/*/changes.jsonl").splitlines()
    machine.gpusetup("undo", "--yes")
    assert '"proof"' in lines[-1] and meets_fate(machine, len(lines) - 1, *install)

    machine.run([f"{stack}/env/bin/pip", "install", "toml==0.10.2"])
    machine.write(f"{stack}/{SITE}/mine.py", "my module")
    place = place_in(machine.gpusetup(*install).stdout, "/root")
    assert machine.sh(f"cd {place}; ls -d mine.py toml*").split() == [
        *("mine.py", "toml", "toml-0.10.2.dist-info")
    ]


def test_edits_after_a_crash_just_after_the_commit(machine):
    machine.write("/etc/ld.so.conf.d/cuda-10-1.conf", "/old\n")
    machine.gpusetup("install", *OLD)
    machine.sh("""
        for run in /var/lib/gpusetup/journal/* ~/.local/state/gpusetup/journal/*; do
          touch $run/open; touch -d '1 minute ago' $run/committed
        done
        echo 'alias mine=true' >> ~/.bashrc; echo /mine >> /etc/ld.so.conf.d/cuda-10-1.conf
        echo mine >> /usr/share/applications/nvvp.desktop
    """)
    assert "Finishing an interrupted install" in machine.run(RECOVER).stderr
    said = machine.gpusetup("undo", "--yes").stdout
    assert machine.sh("tail -qn1 ~/.bashrc /etc/ld.so.conf.d/cuda-10-1.conf").split("\n") == [
        *("alias mine=true", "/mine", "")
    ]
    assert "mine" in machine.sh(f"cat {place_in(said, '/root')}/usr/*/*/nvvp.desktop")


@pytest.mark.parametrize("removal", [("uninstall", "-p", "old"), ("undo",)], ids=lambda r: r[0])
def test_edits_in_a_system_toolkit_and_in_its_debs(machine, removal):
    before, header = machine.state(), "/usr/include/x86_64-linux-gnu/cudnn_v7.h"
    machine.alice("install", *OLD)
    machine.sh(f"echo one >> {TOOLKIT}/include/cuda.h; echo two >> {header}")
    machine.sh(f"install -d -o alice -m 700 {TOOLKIT}/work; echo three > {TOOLKIT}/work/a.cu")
    place = place_in(machine.alice(*removal, "--yes").stdout, "")
    found = machine.sh(f"find {place} -type f -exec cat {{}} +", user="alice")
    assert sorted(found.split()) == ["one", "three", "two"]
    assert machine.sh(f"find {place} -name work -printf '%u %m'") == "alice 700"

    named = machine.alice("clean", "--yes").stderr
    assert all(name in named for name in ("cuda.h", "cudnn_v7.h", "/work"))
    assert machine.state() == before


def test_a_deb_overwrites_no_file_that_was_copied_there(machine):
    copied = "/usr/include/x86_64-linux-gnu/cudnn_v7.h"
    machine.write(copied, "from a tarball, and patched")
    before = machine.state()
    assert copied in machine.alice("install", *OLD, "--keep-old").stdout
    machine.alice("undo", "--yes")
    assert machine.state() == before


@pytest.mark.network
def test_clean_takes_only_its_own_from_a_cache_that_is_a_link(gpusetup, tiny, home, tmp_path):
    theirs = ["imagenet/a.jpg", "files/report.pdf", "conda/envs/a-b-c/x", "uv/notes", "README"]
    for name in theirs:
        (tmp_path / "disk" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "disk" / name).write_text(name)
    (home / ".cache").mkdir()
    (home / ".cache/gpusetup").symlink_to(tmp_path / "disk")
    gpusetup("install", "-p", tiny)
    assert "imagenet" in gpusetup("clean", "--cache", "--yes").stderr
    assert sorted(contents(tmp_path / "disk")) == sorted(map(str.encode, theirs))


def test_backups_of_one_path_do_not_replace_each_other(tmp_path):
    disposal, path = Disposal(tmp_path / "kept"), tmp_path / "work"
    for text in ("first", "second"):
        path.write_text(text)
        disposal.remove(path)
    path.mkdir()
    (path / "inner").write_text("third")
    disposal.remove(path / "inner")
    assert sorted(contents(tmp_path / "kept")) == [b"first", b"second", b"third"]


@pytest.mark.network
def test_random_sequences(machine, small):
    users_work.prepare(machine, small["tf23"])
    tally = users_work.run_sequences(machine, sequences=6, steps=8)
    assert tally["kills"] and tally["edits"] and tally["damaged records"]
