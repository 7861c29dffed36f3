"""The files of the user's that dpkg would delete or overwrite without a word."""

import hashlib
import os
import stat
import subprocess
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gpusetup.base import files
from gpusetup.base.programs import run_program
from gpusetup.host.system import read_text
from gpusetup.packages.debian import dpkg


def changed_files(package: str) -> dict[str, str]:
    """Those that differ from what it shipped, each with the MD5 that it had, if any."""
    shipped, unpacked_at = dpkg.conffiles_of(package), 0.0
    changed = {path: md5 for path, md5 in shipped.items() if md5_of(path) not in (md5, None)}
    sums = next((f for f in dpkg.control_files_of(package) if f.suffix == ".md5sums"), None)
    if sums is None:
        return changed
    with suppress(OSError):
        unpacked_at = sums.with_suffix(".list").stat().st_mtime
    recorded = {f"/{line[34:]}": line[:32] for line in read_text(sums).splitlines()}
    for path, place in dpkg.places_of(package).items():
        with suppress(OSError):
            facts, md5 = os.lstat(place), recorded.get(path, "")
            # dpkg writes its list last, so an older file need not be hashed.
            touched = stat.S_ISREG(facts.st_mode) and facts.st_ctime >= unpacked_at
            if touched and path not in shipped and md5_of(place) not in (md5, None):
                changed[place] = md5
    return changed


def in_the_way_of(debs: Iterable[Path]) -> list[Path]:
    """What no package owns, where one of these would put something else."""
    found = [path for deb in debs for path in _taken(deb)]
    owned = dpkg.owners(found)
    return [path for path in dict.fromkeys(found) if path not in owned]


def md5_of(path: Path | str) -> str | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    digest = hashlib.md5(usedforsecurity=False)
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _taken(deb: Path) -> Iterator[Path]:
    # dpkg is told to leave configuration files as they are.
    conffiles = run_program(["dpkg-deb", "--info", deb, "conffiles"], check=False).stdout.split(
        "\n"
    )
    with (
        subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as unpacking,
        tarfile.open(fileobj=unpacking.stdout, mode="r|", bufsize=1 << 16) as members,
    ):
        for member in members:
            path = Path("/", member.name)
            if member.isdir():
                harmless = path.is_dir()
            elif member.issym():  # dpkg never replaces a folder by a link
                harmless = files.is_real_folder(path) or files.link_target(path) == member.linkname
            else:
                harmless = str(path) in conffiles
            if os.path.lexists(path) and not harmless:
                yield path
