"""[tool.uv.sources]. Without its source, a package would be looked up on the index by its name."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput
from gpusetup.base.user_toml import read_toml
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.pyproject_indexes import Lookup


def add_uv_sources(get: Lookup, path: Path, needs: Needs) -> None:
    where, needed = f"{path}: tool.uv.sources", {each.name for each in needs.requirements}
    for name, entry in entries_of(get("tool.uv.sources", dict)):
        if entry.get("workspace"):
            folder = _members(path).get(name)
            if folder is None and name in needed:
                hint = "Add its folder to tool.uv.workspace.members, or check out the submodules."
                raise BadInput(f"{where}: the workspace has no member {name}.", hint)
            entry = {**entry, "path": folder} if folder else entry
        if address := address_in(entry, path.parent):
            marker = f" ; {entry['marker']}" if "marker" in entry else ""
            needs.add(f"{name} @ {address}{marker}", where, constraint=True)


def entries_of(by_name: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each package has one table, or several."""
    for name, value in by_name.items():
        for entry in value if isinstance(value, list) else [value]:
            if isinstance(entry, dict):
                yield canonicalize_name(name), entry


def address_in(entry: Mapping[str, Any], folder: Path) -> str | None:
    """Of a table with `git`, `url`, `file` or `path`, as uv, PDM and Pipenv write them."""
    if "git" in entry:
        keys = ("rev", "revision", "tag", "branch", "ref")
        revision = next((entry[key] for key in keys if key in entry), "")
        address = "git+" + str(entry["git"]).removeprefix("git+")
        address += f"@{revision}" if revision else ""
    elif place := str(entry.get("url") or entry.get("file") or entry.get("path") or ""):
        address = place if "://" in place else (folder / place).resolve().as_uri()
    else:
        return None
    return address + (f"#subdirectory={entry['subdirectory']}" if "subdirectory" in entry else "")


def _members(path: Path) -> dict[str, Path]:
    """Of the workspace that this file is the root or a member of."""
    for file in (folder / "pyproject.toml" for folder in path.parents):
        uv = _table(_table(read_toml(file), "tool"), "uv") if file.is_file() else {}
        if isinstance(patterns := _table(uv, "workspace").get("members"), list):
            within = (str(each) for each in patterns if not str(each).startswith("/"))
            files = [file, *(f for p in within for f in file.parent.glob(f"{p}/pyproject.toml"))]
            names = (str(_table(read_toml(each), "project").get("name")) for each in files)
            return {canonicalize_name(n): each.parent for n, each in zip(names, files, strict=True)}
    return {}


def _table(parent: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    return value if isinstance(value := parent.get(key), dict) else {}
