"""What people have put into a toolkit that came with no list of its files.

It is a guess, which only decides what is named: all of the folder is backed up either way.
"""

import os
import pwd
import re
from pathlib import Path
from statistics import median_low, mode

from gpusetup.base.files import is_real_folder

_INSTALL_SECONDS = 3600  # what is later than the toolkit by this much did not come with it
_CUDA_ADD_ON = re.compile(r"(lib)?(cudnn|nccl|nvinfer|cutensor|cusparseLt)")
_REPOSITORY_SIGNS = {".git", ".hg", ".svn"}


def foreign_files(toolkit: Path) -> dict[str, str]:
    """By name within the folder, with the reason. A folder stands for all that is in it."""
    if not (is_real_folder(toolkit) and os.access(toolkit, os.R_OK | os.X_OK)):
        return {}
    # Most of its top folders are as the installer left them. Further down, others may be more.
    made = [path.lstat() for path in (toolkit, *toolkit.iterdir()) if is_real_folder(path)]
    owner = mode(facts.st_uid for facts in made)
    installed = median_low(facts.st_mtime for facts in made)
    found = {}
    for folder, children, names in os.walk(toolkit):
        for path in [Path(folder, name) for name in sorted((*children, *names))]:
            if reason := _why_foreign(path, owner, installed):
                found[str(path.relative_to(toolkit))] = reason
                children[:] = [name for name in children if name != path.name]
    return found


def _why_foreign(path: Path, owner: int, installed: float) -> str | None:
    try:
        facts = path.lstat()
    except OSError:
        return None
    is_folder = is_real_folder(path)
    whose = f"{_user_name(facts.st_uid)}'s" if facts.st_uid != owner else ""
    if is_folder and any(os.path.lexists(path / sign) for sign in _REPOSITORY_SIGNS):
        return f"{whose or 'a'} repository"
    if _CUDA_ADD_ON.match(path.name) or path.is_symlink():
        return None
    if whose:
        return f"{whose} {'folder' if is_folder else 'file'}"
    is_newer = not is_folder and facts.st_mtime > installed + _INSTALL_SECONDS
    return "newer than the toolkit" if is_newer else None


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"
