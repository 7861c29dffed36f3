"""The record of where an installed package came from, if not from an index (PEP 610)."""

import base64
import csv
import hashlib
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gpusetup.base import folders

FILE = "direct_url.json"
# A stack may have been installed by another user, or with another XDG_CACHE_HOME.
_IN_ANY_CACHE = re.compile(r"/gpusetup/(files/[0-9a-f]{64}|unpack-\w+(/[^/]+)*)/[^/]+$")


def read(dist_info: Path) -> dict[str, Any] | None:
    try:
        origin = json.loads((dist_info / FILE).read_bytes())
    except (OSError, ValueError):
        return None
    return origin if isinstance(origin, dict) and isinstance(origin.get("url"), str) else None


def path_in(url: str) -> Path | None:
    split = urlsplit(url)
    return Path(unquote(split.path, errors="surrogateescape")) if split.scheme == "file" else None


def names_the_cache(dist_info: Path) -> bool:
    origin = read(dist_info)
    if not (origin and "archive_info" in origin and (path := path_in(origin["url"]))):
        return False
    caches = (folders.cache(), folders.cache().resolve())
    return bool(_IN_ANY_CACHE.search(str(path))) or any(map(path.is_relative_to, caches))


def write(dist_info: Path, origin: Mapping[str, Any] | None) -> None:
    """With None, the package counts as one from an index. Not for a tree that is sealed."""
    content = None if origin is None else json.dumps(origin).encode()
    for name, new in (("RECORD", record_with(dist_info, content)), (FILE, content)):
        (dist_info / name).unlink(missing_ok=True)  # it may be a hard link into the cache
        if new is not None:
            (dist_info / name).write_bytes(new)


def record_with(dist_info: Path, content: bytes | None) -> bytes:
    """The package's RECORD, for that content of the file or for none."""
    own = f"{dist_info.name}/{FILE}"
    lines = os.fsdecode((dist_info / "RECORD").read_bytes()).splitlines()
    rows = [row for row in csv.reader(lines) if row and row[0] != own]
    if content is not None:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        rows.append([own, f"sha256={digest}", str(len(content))])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return os.fsencode(text.getvalue())
