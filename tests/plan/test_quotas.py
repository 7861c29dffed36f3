"""Quotas of network homes, through stand-ins that print what `quota` and `lfs` do."""

import os
from pathlib import Path

import pytest

from gpusetup.base.errors import Refused
from gpusetup.base.files import Mount
from gpusetup.cli.terminal import Terminal
from gpusetup.host import quotas
from gpusetup.install.request import Request
from gpusetup.operations.install import install, make_plan

COLUMNS = "     Filesystem  kbytes   quota   limit   grace   files   quota   limit   grace"


def report(whose, figures):
    return f"echo 'Disk quotas for {whose}: \n{COLUMNS}\n{figures}  -  12 0 0 -'"


@pytest.fixture
def mounted(home, tmp_path, monkeypatch):
    def mount(kind, program, answers):
        monkeypatch.setattr(quotas, "mounts", lambda: [Mount("server:/home", Path(home), kind)])
        cases = "".join(f"{asked}*) {answer}; exit 1;;\n" for asked, answer in answers.items())
        (tmp_path / program).write_text(f'#!/bin/sh\ncase "$*" in\n{cases}esac\n')
        (tmp_path / program).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    return mount


def test_a_small_quota_stops_an_install_before_it_asks_or_downloads(mounted, home, capsys):
    mine = report(f"user me (uid {os.geteuid()})", "server:/home 1000000 2000000 2500000")
    mounted("nfs4", "quota", {"-vwu": mine})
    request = Request(profile="tf23", scope="user")
    assert any("user quota is too small" in note for note in make_plan(request).notes)
    with pytest.raises(Refused, match=r"1\.0 GB of its 2\.0 GB is left") as refusal:
        install(request, Terminal(yes=True))
    assert "XDG_DATA_HOME" in refusal.value.hint and "XDG_CACHE_HOME" in refusal.value.hint
    assert not (home / ".cache").exists() and "Download" not in capsys.readouterr().err


def test_only_the_group_that_gets_the_files_counts(mounted, home):
    other = report(f"group old (gid {os.getegid() + 1})", "server:/home 900* 800 1000")
    mine = report(f"group lab (gid {os.getegid()})", "server:/home 10 0 5000")
    mounted("nfs", "quota", {"-vwg": f"{other}; {mine}"})
    assert quotas.tightest_quota(home) == ("group", 5000 << 10, 10 << 10)


def test_a_lustre_projects_quota(mounted, home):
    answers = {
        "project": f"echo '  110 P {home}'",
        "'quota -u'": report(f"usr me (uid {os.geteuid()})", "/lustre 500 0 0"),
        "'quota -p 110'": report("prj 110 (pid 110)", "/a/long/mount/point\n   4000* 3000 5000"),
    }
    mounted("lustre", "lfs", answers)
    quota = quotas.tightest_quota(home)
    assert (quota.kind, quota.limit, quota.left) == ("project", 3000 << 10, 0)


def test_no_answer_is_no_quota(mounted, home):
    mounted("lustre", "unrelated", {})
    assert quotas.tightest_quota(home) is None
