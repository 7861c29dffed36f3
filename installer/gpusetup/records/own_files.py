"""Tells the files that gpusetup can make again from all others, by its records alone.

A record that is missing or damaged proves nothing.
"""

import os
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.records.manifest import (
    FORMAT,
    MANIFEST,
    FileEntry,
    Manifest,
    entry_for,
    is_bytecode_cache,
    is_derived,
)
from gpusetup.records.stacks import TREES

# By absolute path: a file's SHA-256, or "-> target" for a link.
Contents = Mapping[str, str]


@dataclass
class Sorting:
    """Names within a tree. A single file has the name ""."""

    ours: list[str] = field(default_factory=list)
    # The user's files, and the empty folders among them: a git repository needs those.
    theirs: list[str] = field(default_factory=list)
    # The same for people to read: a folder that is all theirs stands for what is in it.
    outline: list[str] = field(default_factory=list)


class OwnFiles:
    """Knows the lists of files that lie in and above a tree, and whatever it is told."""

    def __init__(self) -> None:
        self._told: dict[str, set[str]] = {}

    def add(self, contents: Contents) -> None:
        for path, content in contents.items():
            self._told.setdefault(path, set()).add(content)

    def sort_out(
        self, path: Path, origin: Path | None = None, copies: Sequence[Path] = ()
    ) -> Sorting:
        """`origin` is where it was made. A file that is the same in one of `copies` is ours too."""
        origin = origin or path
        above, listed = listed_above(origin), _listed_within(path)

        def is_ours(name: str) -> bool:
            file, made_at = _inside(path, name), _inside(origin, name)
            facts = os.lstat(file)
            if not _has_content(facts):
                return False
            if is_bytecode_cache(made_at):  # `path` may itself be __pycache__, or lie in it
                return True
            if name in listed and _is_untouched(facts, *listed[name]):
                return True
            if any(_is_same(file, _inside(copy, name)) for copy in copies):
                return True
            known = {*self._told.get(made_at, ()), above.get(made_at)} - {None}
            known |= {listed[name][0][2]} if name in listed else set()
            if known and _content(file) in known:
                return True
            return _is_record(name, file, made_at)

        return _sorted_by(path, is_ours)


def users_additions(tree: Path) -> list[str]:
    """What a tree that is built anew takes over. Without its list, that cannot be told."""
    manifest = Manifest.read(tree)
    if manifest is None:
        return []
    listed = {*manifest.entries, *(os.path.relpath(path, tree) for path in listed_above(tree))}
    return _sorted_by(tree, lambda name: name in listed or is_derived(name)).theirs


def listed_above(path: Path) -> dict[str, str]:
    """What the lists in the folders above a path say of it, and of what lies in it."""
    found: dict[str, str] = {}
    for folder in path.parents:
        if listed := _read(folder):
            name = str(path.relative_to(folder))
            entries = listed[0].entries
            names = [name] if name in entries else (n for n in entries if n.startswith(f"{name}/"))
            found |= {f"{folder}/{each}": entries[each][2] for each in names}
    return found


def contents_of(*paths: Path) -> dict[str, str]:
    """Of the files that are there, and of all in the folders."""
    found = [str(path) for path in paths if path.is_symlink() or path.is_file()]
    found += [f.path for p in filter(files.is_real_folder, paths) for f in files.walk_files(p)]
    return {path: _content(path) for path in found}


def is_same_file(one: Path, other: Path) -> bool:
    return _is_same(str(one), str(other))


def _sorted_by(path: Path, is_ours: Callable[[str], bool]) -> Sorting:
    def sort(name: str) -> tuple[Sorting, list[str]]:
        """Also returns the empty folders that no file has decided about yet."""
        try:
            if not files.is_real_folder(path / name):
                ours = is_bytecode_cache(name) or is_ours(name)
                return (Sorting([name]) if ours else Sorting([], [name], [name])), []
            children = sorted(os.listdir(path / name))
        except FileNotFoundError:
            return Sorting(), []
        except PermissionError:
            return Sorting([], [name], [name]), []
        found, empty = Sorting(), [] if children else [name]
        for child in children:
            inner, undecided = sort(f"{name}/{child}" if name else child)
            found.ours += inner.ours
            found.theirs += inner.theirs
            found.outline += inner.outline
            empty += undecided
        if not all(map(is_bytecode_cache, found.ours)):
            return found, []
        if found.theirs:
            return Sorting(found.ours, found.theirs + empty, [name]), []
        return found, empty

    return sort("")[0]


def _listed_within(tree: Path) -> dict[str, tuple[FileEntry, int]]:
    """Each entry with the time of its list. One further down is in a copy that the user made."""
    found: dict[str, tuple[FileEntry, int]] = {}
    for part in ("", *TREES):
        if files.is_real_folder(tree / part) and (listed := _read(tree / part)):
            prefix, (manifest, written) = f"{part}/" if part else "", listed
            found |= {prefix + name: (entry, written) for name, entry in manifest.entries.items()}
    return found


def _is_untouched(facts: os.stat_result, entry: FileEntry, listed_at: int) -> bool:
    """Spares the hashing. Unlike the mtime, the ctime cannot be set back."""
    return facts.st_ctime_ns < listed_at and (facts.st_size, int(facts.st_mtime)) == tuple(
        entry[:2]
    )


def _is_record(name: str, file: str, made_at: str) -> bool:
    """One of those that no other record lists, if it is still whole."""
    is_list = os.path.basename(made_at) == MANIFEST and os.path.dirname(name) in ("", *TREES)
    is_roots = made_at.startswith(f"{folders.SYSTEM_RECORDS}/") and not name
    return (is_list or is_roots) and files.read_versioned(Path(file), FORMAT) is not None


def _is_same(one: str, other: str) -> bool:
    try:
        first, second = os.lstat(one), os.lstat(other)
        if first.st_size != second.st_size or not _has_content(second):
            return False
        if os.path.samestat(first, second):
            # Seen through a link to its folder, a file is no copy of itself.
            return not os.path.samefile(os.path.dirname(one), os.path.dirname(other))
        return _content(one) == _content(other)
    except OSError:
        return False


def _has_content(facts: os.stat_result) -> bool:
    return stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)


def _inside(top: Path, name: str) -> str:
    return f"{top}/{name}" if name else str(top)


def _read(tree: Path) -> tuple[Manifest, int] | None:
    try:
        facts = os.stat(tree / MANIFEST)
    except OSError:
        return None
    manifest = _cached_manifest(tree, _version_of(facts))
    return (manifest, facts.st_mtime_ns) if manifest else None


@lru_cache(maxsize=16)
def _cached_manifest(tree: Path, version: object) -> Manifest | None:
    return Manifest.read(tree)


def _content(path: str) -> str:
    facts = os.lstat(path)
    if not stat.S_ISREG(facts.st_mode):
        return entry_for(path)[2] if stat.S_ISLNK(facts.st_mode) else ""
    if (version := _version_of(facts)) not in _hashes:
        _hashes[version] = files.sha256_of(path)
    return _hashes[version]


def _version_of(facts: os.stat_result) -> tuple[int, ...]:
    return facts.st_dev, facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


# A plan and the run that follows it look at the same gigabytes.
_hashes: dict[tuple[int, ...], str] = {}
