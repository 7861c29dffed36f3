"""The lines of the rc block, as real shells run them, and which files get them."""

import os
import shutil
import subprocess

import pytest

from gpusetup.install.shell.rc_file import users_rc_files
from gpusetup.install.shell.settings import ShellSettings

ODD = 'it\'s $(touch ran) `touch ran` [a] *"hôme"! \\'
REST = ["/usr/bin", "/bin"]


class Shell:
    def __init__(self, name, folder, home):
        self.program, self.is_fish, self.folder = shutil.which(name), name == "fish", folder
        self.cuda, self.tools = folder / ODD, home / ODD / "bin"
        self.programs = [str(self.tools), f"{self.cuda}/bin"]
        self.libraries = [f"{self.cuda}/lib64", f"{self.cuda}/extras"]
        self.write_block()

    def write_block(self, everyone=False):
        dialect, variables = "fish" if self.is_fish else "sh", {"CUDA_HOME": str(self.cuda)}
        settings = ShellSettings(dialect, self.programs, self.libraries, variables, everyone)
        (self.folder / "rc").write_bytes(settings.lines())

    def exported(self, script=". ./rc", **inherited):
        """Each variable that a program started after the script has, as a list."""
        script = script.replace(". ./rc", "source rc") if self.is_fish else f"set -eu; {script}"
        done = subprocess.run(
            [self.program, "-c", f"{script}; /usr/bin/env -0"],
            env={"HOME": os.environ["HOME"], "PATH": ":".join(REST), "LANG": "C.UTF-8"} | inherited,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=True,
        )
        assert not done.stderr and not (self.folder / "ran").exists()
        pairs = (entry.partition("=") for entry in done.stdout.split("\0"))
        return {name: value.split(":") for name, _, value in pairs}


@pytest.fixture(params=["bash", "dash", "zsh", "fish"])
def shell(request, tmp_path, home):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    if request.param == "fish":  # or it starts to read every manual page
        (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    return Shell(request.param, tmp_path, home)


def test_the_stack_comes_first_and_once(shell):
    found = shell.exported('. ./rc; export PATH="/opt:$PATH"; . ./rc; . ./rc')
    assert found["PATH"] == [*shell.programs, "/opt", *REST]
    assert found["LD_LIBRARY_PATH"] == shell.libraries
    assert found["CUDA_HOME"] == [str(shell.cuda)]


def test_inherited_libraries_come_after_it(shell):
    assert shell.exported(LD_LIBRARY_PATH="")["LD_LIBRARY_PATH"] == shell.libraries
    found = shell.exported(". ./rc; . ./rc", LD_LIBRARY_PATH="/a:/b")
    assert found["LD_LIBRARY_PATH"] == [*shell.libraries, "/a", "/b"]
    behind = ":".join(["/other/cuda", *shell.libraries])
    assert shell.exported(LD_LIBRARY_PATH=behind)["LD_LIBRARY_PATH"][:2] == shell.libraries


def test_an_active_environment_wins(shell):
    # conda's deactivate takes out only one copy of its folder.
    found = shell.exported(". ./rc; . ./rc", CONDA_PREFIX="/c d", PATH="/c d/bin:/usr/bin:/bin")
    assert found["PATH"] == ["/c d/bin", *shell.programs, *REST]
    found = shell.exported(VIRTUAL_ENV="/v", CONDA_PREFIX="/c")
    assert found["PATH"] == ["/v/bin", "/c/bin", *shell.programs, *REST]


def test_a_library_folder_that_the_toolkit_lacks_is_left_out(shell):
    (shell.cuda / "lib64").mkdir(parents=True)
    shell.write_block()
    assert shell.exported()["LD_LIBRARY_PATH"] == [f"{shell.cuda}/lib64"]


def test_no_program_is_needed(shell):
    assert shell.exported(PATH="/nowhere")["PATH"] == [*shell.programs, "/nowhere"]


@pytest.mark.parametrize("shell", ["bash", "dash", "zsh"], indirect=True)
def test_everyones_block_gives_way_to_a_users_default(shell, home, tmp_path):
    shell.write_block(everyone=True)
    assert shell.exported(HOME=str(tmp_path))["PATH"] == [*shell.programs, *REST]
    (home / ".local/share/gpusetup/default").mkdir(parents=True)
    assert shell.exported()["PATH"] == REST


@pytest.mark.parametrize("dialect", ["sh", "fish"])
@pytest.mark.parametrize("everyone", [False, True])
def test_the_lines_fit_a_terminal(dialect, everyone, home):
    cuda = "/opt/any/cuda-10.1"
    stack = "/opt/gpusetup/tf23" if everyone else f"{home}/.local/share/gpusetup/stacks/tf23"
    programs, libraries = (f"{stack}/env/bin",), (f"{cuda}/lib64", f"{cuda}/extras/CUPTI/lib64")
    lines = ShellSettings(dialect, programs, libraries, {}, everyone).lines().splitlines()
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        *((name, ".profile") for name in ("dash", "ksh", "ksh93", "ksh2020", "mksh-static")),
        *((name, ".zshrc") for name in ("zsh", "zsh5", "zsh-5.9", "zsh-static")),
        *((name, ".bashrc") for name in ("bash", "bash-static", "nologin")),
    ],
)
def test_a_shell_gets_the_block_in_a_file_that_it_reads(name, wanted, home, monkeypatch):
    monkeypatch.setenv("SHELL", f"/bin/{name}")
    for login in (".bash_profile", ".profile"):
        (home / login).write_text('[ -z "$BASH_VERSION" ] || . ~/.bashrc\n')
    found = {rc.path.name for rc in users_rc_files() if rc.wanted}
    assert found == {".bashrc", wanted}
