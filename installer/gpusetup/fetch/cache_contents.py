"""Tells the cache's own entries from what else is in its folder, which may be a link to a disk."""

import os
import re
from pathlib import Path

from gpusetup.base import files, folders

_SHA256 = "[0-9a-f]{64}"
_AT_THE_TOP = r"certificates\.pem|unpack-\w{8}|\.gpusetup-staging-[0-9a-f]{16}|\..+\.gpusetup-new"
# The names that gpusetup, rattler and uv give, by folder.
_WITHIN = {
    "files": _SHA256,
    "wheels": _SHA256 + r"(\.draft)?",
    "seals": _SHA256,
    "built": _SHA256,
    "conda": r"\.cache\.lock|.+-[^-]+-[^-]+\.lock",
    "uv": r"[a-z-]+-v\d+|\.gitignore|\.lock|CACHEDIR\.TAG|\.tmp\w+",
    "repodata": r"[0-9a-f]{8}\.[\w.-]+|shards-v\d+|\.tmp\w+",
    **dict.fromkeys(("gpu-code", "packages"), r"\.?[0-9a-f]{16}\.json(\.gpusetup-new)?"),
    "portable": r"(gpusetup|python|tools)-[0-9a-f]{16}(\.tar)?\.gz|work-\w{8}",
    "fleet": r"recipe-[0-9a-f]{16}\.tar|[0-9a-f]{12}",
}


def cache_contents() -> tuple[list[Path], list[Path]]:
    """Ours, and the others."""
    ours: list[Path] = []
    others: list[Path] = []
    for top in sorted(folders.cache().glob("*")):
        if top.name in _WITHIN and top.is_dir():
            entries = sorted(top.iterdir())
            own = set(filter(_is_ours, entries))
            ours += sorted(own)
            others += [top] if entries and not own else [e for e in entries if e not in own]
        else:
            (ours if re.fullmatch(_AT_THE_TOP, top.name) else others).append(top)
    return ours, others


def remove_empty_folders() -> None:
    for name in _WITHIN:
        files.remove_if_empty(folders.cache() / name)


def _is_ours(entry: Path) -> bool:
    if entry.parent.name == "conda" and os.path.exists(entry / "info/index.json"):
        return True
    return bool(re.fullmatch(_WITHIN[entry.parent.name], entry.name))
