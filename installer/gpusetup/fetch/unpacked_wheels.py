"""Wheels in the cache: `wheels/SHA256/` has the members in `files/`, and a list of them."""

import base64
import csv
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.model.artifact import Artifact

FORMAT = 1
FILES, _LIST = "files", "list.json"
RECORD = re.compile(r"[^/]+\.dist-info/RECORD")


def folder_of(wheel: Artifact) -> Path:
    return folders.cache() / "wheels" / wheel.sha256


def files_of(wheel: Artifact) -> Path:
    return folder_of(wheel) / FILES


def sizes_in(wheel: Artifact) -> dict[str, int] | None:
    """By each member's path. None unless it is unpacked."""
    return files.read_record(folder_of(wheel) / _LIST, FORMAT, lambda data: dict(data["sizes"]))


def record_of(wheel: Artifact, members: Iterable[str]) -> dict[str, str]:
    """The digests that the wheel itself gives."""
    if (name := next(filter(RECORD.fullmatch, members), None)) is None:
        return {}
    lines = (files_of(wheel) / name).read_text("utf-8", "surrogateescape").splitlines()
    return {row[0]: row[1] for row in csv.reader(lines) if len(row) == 3}


def hex_of(digest: str) -> str:
    """Of a digest as RECORD has it. Empty unless that is SHA-256."""
    kind, _, encoded = digest.partition("=")
    if kind != "sha256":
        return ""
    return encoded if len(encoded) == 64 else base64.urlsafe_b64decode(encoded + "==").hex()


def is_intact(wheel: Artifact) -> bool:
    """Stacks have hard links to these files, so a change to one of theirs is a change here."""
    if (sizes := sizes_in(wheel)) is None:
        return False
    top, touched = f"{files_of(wheel)}/", []
    try:
        listed_at = (folder_of(wheel) / _LIST).stat().st_mtime_ns
        for name, size in sizes.items():
            if (facts := os.lstat(top + name)).st_size != size:
                return False
            if facts.st_mtime_ns > listed_at:
                touched.append(name)
        record = record_of(wheel, sizes) if touched else {}
        return all(hex_of(record.get(n, "")) == files.sha256_of(top + n) for n in touched)
    except (OSError, ValueError):
        return False


def admit(wheel: Artifact, draft: Path, sizes: dict[str, int]) -> None:
    """Moves a folder into place that has the members of a wheel whose hash has matched."""
    (draft / _LIST).write_text(json.dumps({"format": FORMAT, "sizes": sizes}))
    draft.chmod(draft.parent.stat().st_mode & 0o777)
    files.remove(folder_of(wheel))
    draft.rename(folder_of(wheel))
