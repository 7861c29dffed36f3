"""Lets an uninstall begin on a full disk, where not even its journal could be written."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from gpusetup.base import files, folders, log
from gpusetup.records.own_files import OwnFiles
from gpusetup.transaction.disposal import Disposal

WORKING_ROOM = 8 << 20  # for a journal, an rc file and dpkg's lists


def make_room(folder: Path, going: Iterable[Path]) -> bool:
    """Deletes files of the trees that are `going`, if it must. Returns whether it had to."""
    folder = files.nearest_existing(folder)
    if has_room(folder):
        return False
    log.say(f"There is no room in {folders.tilde(folder)}, so some files go ahead of the rest.")
    disposal = Disposal(folder)
    for path in _own_files(going, folder.stat().st_dev):
        disposal.delete_own(path)
        if has_room(folder):
            break
    return True


def has_room(folder: Path) -> bool:
    """Only a try tells, where there is a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            os.posix_fallocate(probe.fileno(), 0, WORKING_ROOM)
    except OSError as error:
        return error.errno not in (errno.ENOSPC, errno.EDQUOT)
    return True


def _own_files(trees: Iterable[Path], device: int) -> Iterator[Path]:
    """Those whose going frees something there, the largest first. The records stay."""
    for tree in filter(files.is_real_folder, trees):
        names = OwnFiles().sort_out(tree).ours
        found = {tree / name: (tree / name).lstat() for name in names if ".gpusetup-" not in name}
        alone = (path for path, f in found.items() if f.st_nlink == 1 and f.st_dev == device)
        yield from sorted(alone, key=lambda path: -found[path].st_size)
