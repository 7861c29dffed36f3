"""The locks of uv, Poetry, PDM and Pipenv, and the standard's pylock.toml."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import read_text
from gpusetup.base.user_toml import tomllib
from gpusetup.projects.needs import Needs, PackageFolder
from gpusetup.projects.readers.pipfile import pipenv_requirement
from gpusetup.projects.readers.uv_sources import address_in

LOCK_NAME = re.compile(r"(uv|poetry|pdm|pipfile)\.lock|pylock(\.[^.]+)?\.toml", re.I)
MAX_BYTES = 50 * 10**6
# Nearly all of a lock, and slow to parse.
_FILE_LINES = re.compile(
    r'\n +\{ ?(?:url|file|name) = "[^\n]*\b(?:hash|marker|specifier) = [^\n]*\},?(?=\n)'
)
_UPLOAD_DAY = re.compile(r'upload[-_]time = "?(\d{4}-\d\d-\d\d)')


def read_lock_file(path: Path, needs: Needs) -> None:
    """pylock.toml lists what to install. The others only bound what their project lists."""
    text, name = read_text(path, MAX_BYTES), path.name.lower()
    needs.day = max(_UPLOAD_DAY.findall(text), default=None)
    try:
        if name == "pipfile.lock":
            entries = json.loads(text)["default"].items()
            texts = [pipenv_requirement(package, entry, path.parent) for package, entry in entries]
        else:
            data = tomllib.loads(_FILE_LINES.sub("", text))
            needs.set_python(data.get("requires-python", ""), path)
            texts = list(_requirements(data, path.parent, needs))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        hint = "Write it again with the tool that made it, or delete it."
        raise BadInput(f"{path} is not a valid lock: {str(error)[:200]}.", hint) from None
    for each in texts:
        needs.add(each, path, constraint=not name.startswith("pylock"))


def _requirements(data: Mapping[str, Any], folder: Path, needs: Needs) -> Iterator[str]:
    packages = [*data.get("package", ()), *data.get("packages", ())]
    names = [package["name"] for package in packages]
    for package in packages:
        if (place := package.get("directory")) and "marker" not in package:
            needs.folders.append(PackageFolder((folder / place["path"]).resolve()))
            continue
        if index := package.get("index") or package.get("source", {}).get("registry"):
            needs.locked_from[package["name"]] = str(index)
        address = _address(package, folder)
        text = f"{package['name']} @ {address}" if address else ""
        text = text or f"{package['name']}=={package['version']}"
        marker = package.get("marker", "")
        if names.count(package["name"]) > 1:
            marker = marker or _fork(package)
        yield f"{text} ; {marker}" if marker else text


def _fork(package: Mapping[str, Any]) -> str:
    """Where this one of several versions is meant. Only the Python counts, and Linux."""
    markers = package.get("resolution-markers") or package.get("markers") or []
    markers = [markers] if isinstance(markers, str) else markers
    markers = markers.values() if isinstance(markers, dict) else markers
    plain = dict.fromkeys(re.sub(r" and extra [=!]= '[^']*'", "", each) for each in markers)
    return " or ".join(f"({each})" for each in list(plain)[:15] if "extra" not in each)


def _address(package: Mapping[str, Any], folder: Path) -> str | None:
    source = package.get("source") or package.get("vcs") or package.get("archive") or package
    if source.get("type") == "legacy":  # Poetry's word for an index
        return None
    if source.get("type") == "git":  # Poetry's, and the standard's
        revision = source.get("resolved_reference") or source.get("commit-id")
        url = re.sub(r"^(\w+@[\w.-]+):", r"ssh://\1/", source["url"])
        entry = {**source, "git": url, "rev": revision or source.get("reference")}
    elif "git" in source and "#" in source["git"]:  # uv's
        url, query = urlsplit(source["git"]), parse_qs(urlsplit(source["git"]).query)
        entry = {"git": url._replace(query="", fragment="").geturl(), "rev": url.fragment}
        entry |= {"subdirectory": query["subdirectory"][0]} if "subdirectory" in query else {}
    else:
        places = (source.get(key) for key in ("editable", "directory", "virtual"))
        place = next((each for each in places if isinstance(each, str)), None)
        entry = {"path": place} if place else dict(source)
    return address_in(entry, folder)
