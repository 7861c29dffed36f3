"""The files that a step put into a folder, so that damage and the user's additions show."""

import json
import os
import re
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpusetup.base import files

FORMAT = 1
MANIFEST = ".gpusetup-files.json"

# Size, mtime in seconds, and SHA-256. A link has "-> target" in place of the hash.
FileEntry = tuple[int, int, str]
_LINK = "-> "
_BYTECODE_CACHE = re.compile(r"(^|/)__pycache__/[^/]+\.pyc(\.\d+)?$")


@dataclass(frozen=True)
class Manifest:
    inputs: str  # a digest of what the folder was built from
    entries: Mapping[str, FileEntry]

    @classmethod
    def read(cls, tree: Path) -> "Manifest | None":
        return files.read_record(tree / MANIFEST, FORMAT, cls._from_json)

    @classmethod
    def _from_json(cls, data: dict[str, Any]) -> "Manifest":
        if not all(isinstance(content, str) for _, _, content in data["files"].values()):
            raise TypeError
        return cls(data["inputs"], data["files"])

    @classmethod
    def seal(cls, tree: Path, inputs: str, hashes: Mapping[str, str]) -> "Manifest":
        """Lists a new tree, and sets its modes. `hashes` spares hashing what came with one."""
        start, entries = len(str(tree)) + 1, {}
        for file in files.walk_files(tree):
            name = file.path[start:]
            if ".pyc." in file.name and is_bytecode_cache(name):
                continue  # bytecode that a running Python is just writing
            facts = file.stat(follow_symlinks=False)
            if stat.S_ISREG(facts.st_mode):
                _protect(file.path, facts)
            if not is_derived(name):
                entries[name] = entry_for(file.path, hashes.get(name), facts)
        return cls(inputs, entries)

    def to_bytes(self) -> bytes:
        return json.dumps({"format": FORMAT, "inputs": self.inputs, "files": self.entries}).encode()

    def write(self, tree: Path) -> None:
        files.write_atomically(tree / MANIFEST, self.to_bytes(), 0o644)


def is_derived(name: str) -> bool:
    return name == MANIFEST or is_bytecode_cache(name)


def is_bytecode_cache(name: str) -> bool:
    """Python reads these only beside their source. Any other .pyc may be a program's only copy."""
    return "__pycache__/" in name and bool(_BYTECODE_CACHE.search(name))


def _protect(path: str, facts: os.stat_result) -> None:
    """Anyone may read a file. Nobody may write one that is shared with the cache."""
    mode = (0o555 if facts.st_mode & 0o100 else 0o444) | (0o200 if facts.st_nlink == 1 else 0)
    if stat.S_IMODE(facts.st_mode) != mode:
        os.chmod(path, mode)


def entry_for(
    path: str, sha256: str | None = None, facts: os.stat_result | None = None
) -> FileEntry:
    facts = facts or os.lstat(path)
    if stat.S_ISLNK(facts.st_mode):
        return facts.st_size, 0, _LINK + os.readlink(path)
    return facts.st_size, int(facts.st_mtime), sha256 or files.sha256_of(path)


def damaged(tree: Path, entries: Mapping[str, FileEntry], deep: bool = False) -> list[str]:
    """Files that are gone or changed, judged by size and mtime or, if `deep`, by content."""
    prefix, found = f"{tree}/", []
    for name, (size, mtime, content) in entries.items():
        try:
            if content.startswith(_LINK):
                intact = os.readlink(prefix + name) == content[len(_LINK) :]
            elif deep:
                intact = files.sha256_of(prefix + name) == content
            else:
                facts = os.lstat(prefix + name)
                intact = facts.st_size == size and int(facts.st_mtime) == mtime
        except OSError:
            intact = False
        if not intact:
            found.append(name)
    return found
