"""pyproject.toml: the standard's tables, Poetry's, and uv's sources."""

import re
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput
from gpusetup.base.user_toml import read_toml
from gpusetup.base.versions import numbers
from gpusetup.catalog.requirement import parse
from gpusetup.projects.frameworks import family_of
from gpusetup.projects.needs import Needs
from gpusetup.projects.pyproject_indexes import index_options
from gpusetup.projects.requirements_txt import read_requirements


def read_pyproject(path: Path, needs: Needs) -> None:
    data = read_toml(path)

    def get(key: str, kind: type) -> Any:
        value: Any = data
        for piece in key.split("."):
            value = value.get(piece) if isinstance(value, dict) else None
        if value is not None and not isinstance(value, kind):
            expected = {list: "a list", dict: "a table", bool: "true or false"}.get(kind, "text")
            raise BadInput(f"{path}: {key} must be {expected}.", "Correct it there.")
        return value or kind()

    for text in get("project.dependencies", list):
        needs.add(str(text), f"{path}: project.dependencies")
    files = get("tool.setuptools.dynamic.dependencies", dict).get("file", [])
    for file in files if isinstance(files, list) else [files]:
        read_requirements(path.parent / str(file), needs)
    poetry = dict(get("tool.poetry.dependencies", dict))
    python = get("project.requires-python", str) or _poetry_bounds(str(poetry.get("python", "")))
    poetry.pop("python", None)
    for name, value in poetry.items():
        for choice in value if isinstance(value, list) else [value]:
            if text := _poetry_requirement(name, choice, path.parent):
                needs.add(text, f"{path}: tool.poetry.dependencies")
    try:
        needs.python = SpecifierSet(f"=={python}.*" if python[:1].isdigit() else python)
    except InvalidSpecifier:
        hint = 'Write it like ">=3.8".'
        raise BadInput(f"{path}: {python!r} is not a range of Python versions.", hint) from None
    if not any(family_of(each.name) for each in needs.requirements):
        _add_framework_extra(get("project.optional-dependencies", dict), path, needs)
    _add_uv_sources(get("tool.uv.sources", dict), path, needs)
    tied = {
        str(table.get("index") or table.get("source")).lower(): name
        for name, table in _tables({**poetry, **get("tool.uv.sources", dict)}, needs)
        if "index" in table or "source" in table
    }
    needs.source_options += index_options(get, path, tied)


def _tables(by_name: dict[str, Any], needs: Needs) -> list[tuple[str, dict[str, Any]]]:
    """Of the packages that the project needs. Each has one table, or several."""
    needed = {each.name for each in needs.requirements}
    return [
        (name, table)
        for name, value in by_name.items()
        for table in (value if isinstance(value, list) else [value])
        if isinstance(table, dict) and canonicalize_name(name) in needed
    ]


def _add_uv_sources(sources: dict[str, Any], path: Path, needs: Needs) -> None:
    """Without its source, a package would be looked up on the index by its name."""
    where = f"{path}: tool.uv.sources"
    for name, table in _tables(sources, needs):
        if table.get("workspace"):
            hint = f'Name its folder: {name} = {{ path = "..." }}.'
            raise BadInput(f"{where}: {name} is in a workspace, which gpusetup cannot read.", hint)
        table = table | ({"markers": table["marker"]} if "marker" in table else {})
        if "index" not in table and (text := _poetry_requirement(name, table, path.parent)):
            needs.add(text, where, constraint=True)


def _add_framework_extra(extras: dict[str, Any], path: Path, needs: Needs) -> None:
    """Libraries often leave the framework to an extra."""
    for name in sorted(extras, key=lambda name: not re.search("gpu|cuda", name)):
        texts = list(map(str, extras[name])) if isinstance(extras[name], list) else []
        if any(found and family_of(found.name) for found in map(parse, texts)):
            for text in texts:
                needs.add(text, f"{path}: project.optional-dependencies.{name}")
            needs.notes.append(f"Took the extra `{name}`, since it names the framework.")
            return


def _poetry_requirement(name: str, value: Any, folder: Path) -> str | None:
    table = value if isinstance(value, dict) else {"version": value}
    if table.get("optional") and not family_of(name):
        return None
    if isinstance(table.get("extras"), list):
        name += f"[{','.join(map(str, table['extras']))}]"
    if "git" in table:
        revision = table.get("rev") or table.get("tag") or table.get("branch")
        name += f" @ git+{table['git']}" + (f"@{revision}" if revision else "")
        name += f"#subdirectory={table['subdirectory']}" if "subdirectory" in table else ""
    elif "url" in table or "path" in table:
        name += f" @ {table.get('url') or (folder / str(table['path'])).resolve().as_uri()}"
    else:
        name += _poetry_bounds(str(table.get("version", "")))
    markers = [f"({table['markers']})"] if "markers" in table else []
    markers += [f"sys_platform == '{table['platform']}'"] if "platform" in table else []
    return f"{name} ; {' and '.join(markers)}" if markers else name


def _poetry_bounds(text: str) -> str:
    """^2.3 gives >=2.3,<3. Of alternatives, the last counts."""
    bounds = []
    for sign, version in re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+]*)", text.split("|")[-1][:200]):
        pieces = numbers(version)
        if sign == "^":
            last = next((index for index, piece in enumerate(pieces) if piece), len(pieces) - 1)
        elif sign == "~":
            last = min(1, len(pieces) - 1)
        else:
            bounds.append(f"{'==' if sign in ('', '=') else sign}{version}")
            continue
        bounds += [f">={version}", "<" + ".".join(map(str, (*pieces[:last], pieces[last] + 1)))]
    return ",".join(bounds)
