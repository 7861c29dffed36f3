"""How much more this user may write to a folder. `df` does not show quotas."""

import os
import re
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gpusetup.base.files import mounts
from gpusetup.base.programs import ask_program

_Q_GETQUOTA = 0x800007
_PATIENCE = 3  # seconds, for a file server's answer
# `quota` and `lfs quota` print alike: a heading, then KiB used, the soft limit and the hard one.
_REPORT = re.compile(
    r"\((?P<kind>[ugp])id (?P<id>\d+)\):\s+Filesystem.*\n"
    r"\s*\S+\s+\[?(?P<used>\d+)[*\]]*\s+(?P<soft>\d+)\s+(?P<hard>\d+)"
)
_KINDS = {"u": "user", "g": "group", "p": "project"}


class Quota(NamedTuple):
    kind: str  # user, group or project
    limit: int  # the soft one where there is one, since a stack outlasts any grace
    used: int

    @property
    def left(self) -> int:
        return max(self.limit - self.used, 0)


def tightest_quota(folder: Path) -> Quota | None:
    """Of a folder that exists. On a local disk, its free space already reflects a project's."""
    place, facts = Path(os.path.realpath(folder)), folder.stat()
    above = [mount for mount in reversed(mounts()) if place.is_relative_to(mount.point)]
    if not (mount := max(above, key=lambda each: len(each.point.parts), default=None)):
        return None
    group = facts.st_gid if facts.st_mode & stat.S_ISGID else os.getegid()
    owners = {"u": str(os.geteuid()), "g": str(group)}
    if mount.type == "lustre":
        found = _on_lustre(place, mount.point, owners)
    elif mount.type in ("nfs", "nfs4"):
        reports = (_output("quota", f"-vw{kind}", "-f", str(mount.point)) for kind in owners)
        found = _reported("".join(reports), owners)
    else:
        found = _from_kernel(mount.source, owners)
    return min((each for each in found if each.limit), key=lambda each: each.left, default=None)


def _from_kernel(device: str, owners: dict[str, str]) -> Iterator[Quota]:
    if os.geteuid() == 0 or not device.startswith("/"):  # root may exceed them
        return
    import ctypes

    for number, (kind, owner) in enumerate(owners.items()):
        block = (ctypes.c_uint64 * 9)()  # struct dqblk
        command = ctypes.c_uint(_Q_GETQUOTA << 8 | number)
        if ctypes.CDLL(None).quotactl(command, os.fsencode(device), int(owner), block) == 0:
            hard, soft, used = block[:3]
            yield Quota(_KINDS[kind], (soft or hard) << 10, used)


def _on_lustre(folder: Path, top: Path, owners: dict[str, str]) -> Iterator[Quota]:
    if project := re.match(r"\s*([1-9]\d*) P ", _output("lfs", "project", "-d", str(folder))):
        owners = owners | {"p": project[1]}
    for kind, owner in owners.items():
        yield from _reported(_output("lfs", "quota", f"-{kind}", owner, str(top)), owners)


def _reported(text: str, owners: dict[str, str]) -> Iterator[Quota]:
    for found in _REPORT.finditer(text):
        if owners.get(found["kind"]) == found["id"]:
            used, soft, hard = (int(found[key]) << 10 for key in ("used", "soft", "hard"))
            yield Quota(_KINDS[found["kind"]], soft or hard, used)


def _output(*command: str) -> str:
    """Whatever its status, which for `quota` also means that one is exceeded."""
    with suppress(OSError, subprocess.TimeoutExpired):
        return ask_program(command, time_limit=_PATIENCE).stdout
    return ""
