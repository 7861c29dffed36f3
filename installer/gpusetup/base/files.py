"""File operations that leave either the old state or the new one, whenever they are stopped."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from gpusetup.base.errors import Failure

Record = TypeVar("Record")


def sha256_of(path: Path | str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def digest_of(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()


def draft_of(path: Path) -> Path:
    """Where a file is written before it takes its name."""
    return path.with_name(f".{path.name}.gpusetup-new")


def remove_draft(path: Path) -> None:
    """Of a write that was cut off."""
    if os.path.lexists(draft := draft_of(path)):
        draft.unlink()


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replaces a file in one step. It keeps its owner and, unless one is given, its mode."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb") as file:
            if path.is_file():
                before = path.stat()
                mode = stat.S_IMODE(before.st_mode) if mode is None else mode
                if os.geteuid() == 0 or before.st_gid in os.getgroups():
                    owner = before.st_uid if os.geteuid() == 0 else -1
                    os.fchown(file.fileno(), owner, before.st_gid)
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def link_atomically(path: Path, target: str) -> None:
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(path)


def link_target(path: Path | str) -> str | None:
    try:
        return os.readlink(path)
    except OSError:
        return None


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def json_bytes(data: object) -> bytes:
    return json.dumps(data, indent=1, default=str).encode() + b"\n"


def read_versioned(path: Path, newest: int) -> dict[str, Any] | None:
    """One of our JSON files, or None where it is missing or cut short."""
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        return None
    if data["format"] > newest:
        raise Failure(f"{path} was written by a newer gpusetup.", "Upgrade gpusetup.")
    return data


def read_record(
    path: Path, newest: int, parse: Callable[[dict[str, Any]], Record]
) -> Record | None:
    """None where it is missing or damaged."""
    data = read_versioned(path, newest)
    try:
        return parse(data) if data else None
    except (LookupError, TypeError, ValueError, AttributeError):
        return None


def is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def is_same_place(one: Path | str, other: Path | str) -> bool:
    """Also through links and bind mounts."""
    try:
        return str(one) == str(other) or os.path.samefile(one, other)
    except OSError:
        return False


def remove(path: Path) -> None:
    """Removes a file or a tree. It follows no link, and refuses a tree with a mount in it.

    For working files alone. What a user could have touched goes through `transaction.disposal`.
    """
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    refuse_mounts(path)
    try:
        shutil.rmtree(path)
    except PermissionError:
        for folder, children, _ in os.walk(path):
            for child in (folder, *(os.path.join(folder, name) for name in children)):
                if not os.path.islink(child):
                    os.chmod(child, 0o700)
        shutil.rmtree(path)


class Mount(NamedTuple):
    source: str
    point: Path
    type: str


def mounts() -> list[Mount]:
    """In the order in which they were made."""
    rows = (line.split(b" ")[:3] for line in Path("/proc/self/mounts").read_bytes().splitlines())
    words = ([os.fsdecode(w.decode("unicode_escape").encode("latin-1")) for w in r] for r in rows)
    return [Mount(source, Path(point), type) for source, point, type in words]


def refuse_mounts(tree: Path) -> None:
    top = os.path.realpath(tree)
    for mount in mounts():
        if f"{mount.point}/".startswith(f"{top}/"):
            raise Failure(
                f"A file system is mounted at {mount.point}, so {tree} must stay.",
                "Unmount it, then try again.",
            )


def remove_if_empty(folder: Path) -> None:
    if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
        with suppress(OSError):  # it may be a mount point, or have just been filled
            folder.rmdir()


def walk_files(tree: Path | str) -> Iterator[os.DirEntry[str]]:
    """Every file and link under a folder. Links to folders are not entered."""
    folders = [os.fspath(tree)]
    while folders:
        try:
            entries = list(os.scandir(folders.pop()))
        except FileNotFoundError:
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            else:
                yield entry


def size_of(path: Path) -> int:
    """Bytes under a path, as far as it can be read; a file with several names counts once."""
    if path.is_symlink() or not path.is_dir():
        return path.lstat().st_size if os.path.lexists(path) else 0
    sizes = {}
    for folder, _, names in os.walk(path):
        for name in names:
            facts = os.lstat(os.path.join(folder, name))
            sizes[facts.st_ino] = facts.st_size
    return sum(sizes.values())


def nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path, *path.parents) if os.path.exists(folder))


def is_writable(path: Path) -> bool:
    """Whether we may change this folder, or make it."""
    return os.access(nearest_existing(path), os.W_OK)


def require_root_only(path: Path) -> None:
    """Root acts on no record that an ordinary user could have written or swapped."""
    for place in (path, *path.parents):
        facts = place.stat()
        shared = facts.st_mode & 0o002 or (facts.st_mode & 0o020 and facts.st_gid != 0)
        if facts.st_uid != 0 or (shared and not facts.st_mode & stat.S_ISVTX):
            raise Failure(
                f"Others than root can write to {place}, so root will not act on it.",
                f"Look through it, then run: chown root: {place} && chmod go-w {place}",
            )
