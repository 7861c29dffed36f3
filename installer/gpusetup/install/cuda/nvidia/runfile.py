"""Runs NVIDIA's toolkit installer, without its driver and around its known traps."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gpusetup.base import log
from gpusetup.base.errors import Failure, Refused
from gpusetup.base.programs import SYSTEM_PATH, last_lines, run_program
from gpusetup.base.versions import numbers
from gpusetup.host.system import read_text
from gpusetup.host.toolkits import SYSTEM_LIBRARY_FOLDERS
from gpusetup.install.cuda.source import runfile_support
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import Cuda

# Unpacked over packed size, once in the working folder and once as the toolkit. A rule of thumb.
GROWTH = 2.5
ROOT_LOG = Path("/var/log/cuda-installer.log")
# The installer ignores TMPDIR for this one, and crashes if somebody else owns it.
USER_LOG = Path("/tmp/cuda-installer.log")


def command(runfile: Path | str, release: str, target: Path, work: Path | str) -> list[str]:
    # --override skips the check of gcc, which only nvcc needs, and which refuses any newer one.
    words = ["sh", str(runfile), "--silent", "--toolkit", "--override"]
    if numbers(release) <= (10, 0):
        return [*words, f"--toolkitpath={target}", f"--tmpdir={work}"]
    # Either form keeps cuBLAS inside the toolkit.
    places = ("toolkitpath", "librarypath") if release == "10.1" else ("installpath",)
    return [*words, *(f"--{name}={target}" for name in places), "--no-man-page", f"--tmpdir={work}"]


def artifacts(cuda: Cuda) -> list[Artifact]:
    """The runfile, then what it needs that this machine lacks."""
    if cuda.runfile is None:
        raise Refused(
            f"gpusetup knows no runfile for CUDA {cuda.version}.",
            "Give its `url` and `sha256` under [cuda] in a profile of your own.",
        )
    return [Artifact.remote(cuda.runfile), *(() if _has_libxml2() else runfile_support(cuda))]


def require_tools(release: str) -> None:
    tools = ["gzip", "tar", *(["perl"] if numbers(release) <= (10, 0) else [])]
    if lacking := [tool for tool in tools if not shutil.which(tool, path=SYSTEM_PATH)]:
        raise Refused(f"NVIDIA's installer needs {' and '.join(lacking)}.", "Install that first.")


def run(
    runfile: Path,
    support: Sequence[Path],
    release: str,
    target: Path,
    staging: Path,
    account: tuple[int, int] | None = None,
) -> None:
    work = staging / "work"
    work.mkdir()
    if account:
        os.chown(work, *account)
    # No DISPLAY, or it opens an xterm; no SUDO_USER; and 10.1 crashes in other languages.
    environment = {"PATH": SYSTEM_PATH, "HOME": str(work), "TMPDIR": str(work), "LANG": "C"}
    if support:
        environment["LD_LIBRARY_PATH"] = _unpack(support, staging / "support")
    as_root = os.geteuid() == 0 and account is None
    if earlier := read_text(USER_LOG):
        log.write(f"{USER_LOG} was in the installer's way. It said:\n{earlier}")
    _clear_user_log(must=not as_root)
    try:
        done = run_program(
            command(runfile, release, target, work),
            environment=environment,
            folder=work,
            account=account,
            check=False,
        )
        own_log = read_text(ROOT_LOG if as_root else USER_LOG).splitlines()
    finally:
        _clear_user_log(must=False)
    if done.returncode != 0 or not any(target.glob("*")):
        log.write("\n".join(own_log[-200:]))
        errors = "".join(f"\n  {line}" for line in own_log[-50:] if line.startswith("[ERROR]"))
        raise Failure(
            f"NVIDIA's installer did not install the toolkit (status {done.returncode}):\n"
            f"{last_lines(done)}{errors}",
            f"Its output is in {log.path()}. Most profiles also install without it: --user",
        )
    # makeself unpacks with a umask of its own.
    run_program(["chmod", "-R", "a+rX,go-w", target], account=account)


def _clear_user_log(must: bool) -> None:
    try:
        USER_LOG.unlink(missing_ok=True)
    except PermissionError:
        if must:
            raise Failure(
                f"{USER_LOG} belongs to another user, and NVIDIA's installer would crash on it.",
                "Have its owner or an administrator remove it.",
            ) from None


def _unpack(packages: Sequence[Path], folder: Path) -> str:
    """Returns their library path."""
    from gpusetup.fetch.conda_extract import extract

    for package in packages:
        extract(package, folder / package.name)
    return ":".join(str(folder / package.name / "lib") for package in packages)


def _has_libxml2() -> bool:
    return any((folder / "libxml2.so.2").exists() for folder in SYSTEM_LIBRARY_FOLDERS)
