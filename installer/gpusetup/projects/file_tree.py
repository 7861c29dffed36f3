"""The files of a project that may hold evidence. Its data sets and environments are passed over."""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from gpusetup.base.errors import BadInput

MAX_ENTRIES = 200_000
MAX_ENTRIES_IN_A_FOLDER = 10_000

_OF_INTEREST = re.compile(
    r"\.(py|pyx|cu|ipynb|txt|in|toml|cfg|lock|ya?ml|md|rst)$|dockerfile|^pipfile|^readme", re.I
)
_PASSED_OVER = {"__pycache__", "node_modules", "site-packages", "dist-packages", "wandb"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
# What lies there tells little about what the project itself runs with.
_PERIPHERY = re.compile(
    r"(^|/)(tests?|testing|docs?|examples?|benchmarks?|third[-_]?party|3rdparty|external|vendor"
    r"|submodules|build|dev|deprecated|legacy|archive|projects|contrib)/"
    r"|(^|/)(test_[^/]*|[^/]*_test\.py|conftest\.py|setup\.py)$",
    re.I,
)


@dataclass
class FileTree:
    root: Path
    files: list[str] = field(default_factory=list)  # within the root, the shallowest first
    folders: set[str] = field(default_factory=set)
    is_whole: bool = True

    @property
    def cuda_files(self) -> list[str]:
        return [file for file in self.files if file.endswith(".cu")]


def list_files(root: Path) -> FileTree:
    tree, waiting, seen = FileTree(root), deque([""]), 0
    while waiting and seen < MAX_ENTRIES:
        folder = waiting.popleft()
        entries = _entries(root, folder)
        seen += len(entries)
        if folder and any(entry.name in _ENVIRONMENT_MARKS for entry in entries):
            continue
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name in _PASSED_OVER:
                continue
            if entry.is_dir(follow_symlinks=False):
                tree.folders.add(folder + entry.name)
                waiting.append(f"{folder}{entry.name}/")
            elif _OF_INTEREST.search(entry.name) and entry.is_file():
                tree.files.append(folder + entry.name)
    tree.is_whole = not waiting
    return tree


def is_peripheral(file: str) -> bool:
    return _PERIPHERY.search(file) is not None


def _entries(root: Path, folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(root / folder) as entries:
            return list(islice(entries, MAX_ENTRIES_IN_A_FOLDER if folder else MAX_ENTRIES))
    except OSError as error:
        if folder:
            return []
        raise BadInput(f"Cannot read {root}: {error.strerror}.", "Check the path.") from None
