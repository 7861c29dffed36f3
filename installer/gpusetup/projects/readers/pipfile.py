"""Pipenv's Pipfile."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from gpusetup.base.user_toml import read_toml
from gpusetup.fetch.settings import is_public_index
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects.needs import Needs, PackageFolder, SourceOption
from gpusetup.projects.readers.pyproject_toml import lookup
from gpusetup.projects.readers.uv_sources import address_in

_MARKERS = ("sys_platform", "platform_system", "platform_machine", "os_name", "python_version")


def read_pipfile(path: Path, needs: Needs) -> None:
    data = read_toml(path)
    needs.set_python(str(lookup(data, path, "requires", dict).get("python_version", "")), path)
    sources = [each for each in lookup(data, path, "source", list) if isinstance(each, dict)]
    urls = {str(each.get("name")): str(each.get("url")) for each in sources}
    if sources and _is_own(first := str(sources[0].get("url"))):
        needs.source_options.append(SourceOption("--index-url", first, str(path)))
    for name, value in lookup(data, path, "packages", dict).items():
        entry = value if isinstance(value, dict) else {"version": value}
        if "path" in entry and (folder := (path.parent / str(entry["path"])).resolve()).is_dir():
            needs.folders.append(PackageFolder(folder, bool(entry.get("editable"))))
            continue
        needs.add(pipenv_requirement(name, entry, path.parent), f"{path}: packages")
        if (url := urls.get(str(entry.get("index")))) and _is_own(url):
            package = canonicalize_name(name)
            option = SourceOption("--extra-index-url", url, str(path), only_for=package)
            needs.source_options.append(option)
        needs.indexes += [url] if url else []


def pipenv_requirement(name: str, entry: Mapping[str, Any], folder: Path) -> str:
    extras = entry.get("extras")
    name += f"[{','.join(map(str, extras))}]" if isinstance(extras, list) else ""
    version, address = str(entry.get("version", "*")), address_in(entry, folder)
    markers = [f"({entry['markers']})"] if entry.get("markers") else []
    markers += [f"{key} {entry[key]}" for key in _MARKERS if key in entry]
    text = f"{name} @ {address}" if address else name + ("" if version == "*" else version)
    return f"{text} ; {' and '.join(markers)}" if markers else text


def _is_own(url: str) -> bool:
    # Old Pipfiles name the public index by its former address, under the domain of Python itself.
    is_old_public = re.match(r"https?://\w+\.python\.org/", url)
    return not (is_public_index(url) or is_frameworks_index(url) or is_old_public)
