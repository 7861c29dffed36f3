"""Moves files and trees, also across file systems, so that one whole copy always exists."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from gpusetup.base import files
from gpusetup.base.programs import run_program


def move_aside(path: Path, backup: Path) -> None:
    if not path.is_symlink():
        files.refuse_mounts(path)
    if _renamed(path, backup):
        return
    _copy(path, _partial(backup))
    _marker(backup).touch()
    _partial(backup).rename(backup)
    files.sync_folder(backup.parent)
    files.remove(path)
    _marker(backup).unlink()


def move_back(path: Path, backup: Path) -> bool:
    """Finishes or reverses `move_aside`. False if something new has taken the place."""
    files.remove(_partial(backup))
    if os.path.lexists(backup):
        if os.path.lexists(path) and not _marker(backup).exists():
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path) or not _renamed(backup, path):
            _marker(backup).touch()
            _copy(backup, path)
            backup.rename(_partial(backup))
            files.remove(_partial(backup))
    _marker(backup).unlink(missing_ok=True)
    return True


def is_half_moved(backup: Path) -> bool:
    """Whether the backup is whole, while some of it may still be at the original place."""
    return os.path.lexists(backup) and _marker(backup).exists()


def carry_over(old: Path, new: Path, names: list[str]) -> None:
    """Gives a rebuilt tree the named files and folders of the old one, unless it has its own."""
    made: list[tuple[Path, Path]] = []
    for name in names:
        source, target = old / name, new / name
        if not os.path.lexists(source) or os.path.lexists(target):
            continue
        for folder in reversed(Path(name).parents):
            if not os.path.lexists(new / folder):
                (new / folder).mkdir(parents=True)
                made.append((old / folder, new / folder))
        # A file or a link may have taken a folder's name.
        if all(files.is_real_folder(new / folder) for folder in Path(name).parents[:-1]):
            duplicate(source, target)
    for source, target in reversed(made):
        _copy_access(source, target)


def duplicate(source: Path, target: Path) -> None:
    """With hard links where it can. Modes stay, and for root owners too."""
    if files.is_real_folder(source):
        target.mkdir(mode=0o700)
        for name in os.listdir(source):
            duplicate(source / name, target / name)
        _copy_access(source, target)
        return
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        if source.is_symlink() or not source.is_file():
            _copy(source, target)
            return
        shutil.copyfile(source, target)
        _copy_access(source, target)


def _copy_access(source: Path, target: Path) -> None:
    facts = source.stat()
    with suppress(PermissionError):
        os.chown(target, facts.st_uid, facts.st_gid)
    shutil.copystat(source, target)


def _renamed(source: Path, target: Path) -> bool:
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    files.sync_folder(source.parent)
    files.sync_folder(target.parent)
    return True


def _copy(source: Path, target: Path) -> None:
    # cp keeps owners, modes, times, hard links and extended attributes; shutil does not.
    run_program(
        ["cp", "--archive", "--no-target-directory", "--remove-destination", source, target]
    )
    run_program(["sync", "--file-system", target.parent])


def _partial(backup: Path) -> Path:
    return backup.with_name(f"{backup.name}.partial")


def _marker(backup: Path) -> Path:
    """Exists while the backup is whole and the one at the original place may not be."""
    return backup.with_name(f"{backup.name}.whole")
