"""Poetry's tables in pyproject.toml, read by Poetry's own library."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from gpusetup.base.errors import BadInput
from gpusetup.projects.needs import Needs, required

_FOR_DEVELOPERS = re.compile(r"dev.*|.*test.*|docs?|.*lint.*|typing|format.*|style|ci")


def read_poetry(poetry: Mapping[str, Any], path: Path, needs: Needs) -> None:
    main = dict(_table(poetry, "dependencies", path))
    if "python" in main and not needs.python:
        for python in _requirements({"python": main["python"]}, path, needs):
            needs.python = python.specifier
    main.pop("python", None)
    optional = {name: value for name, value in main.items() if _is_optional(value)}
    needs.requirements += _requirements(
        {n: main[n] for n in main if n not in optional}, path, needs
    )
    for extra, names in _table(poetry, "extras", path).items():
        names = names if isinstance(names, list) else []
        members = {name: optional.pop(name) for name in list(optional) if name in names}
        needs.extras[extra] = list(_requirements(members, path, needs))
    needs.extras["optional"] = list(_requirements(optional, path, needs))
    for name in (groups := _table(poetry, "group", path)):
        group = _table(groups, name, path)
        found = list(_requirements(_table(group, "dependencies", path), path, needs))
        if group.get("optional") or _FOR_DEVELOPERS.fullmatch(name):
            needs.extras.setdefault(name, []).extend(found)
        else:
            needs.requirements += found


def poetry_sources(poetry: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Every package's entry, from whichever group."""
    groups = _table(poetry, "group", path)
    tables = (poetry, *(_table(groups, name, path) for name in groups))
    return {k: v for table in tables for k, v in _table(table, "dependencies", path).items()}


def _table(parent: Mapping[str, Any], key: str, path: Path) -> Mapping[str, Any]:
    if not isinstance(value := parent.get(key, {}), dict):
        raise BadInput(f"{path}: Poetry's `{key}` must be a table.", "Correct it there.")
    return value


def _is_optional(value: Any) -> bool:
    entries = value if isinstance(value, list) else [value]
    return any(isinstance(entry, dict) and entry.get("optional") for entry in entries)


def _requirements(entries: Mapping[str, Any], path: Path, needs: Needs) -> Iterator[Requirement]:
    for name, value in entries.items():
        for entry in value if isinstance(value, list) else [value]:
            text = _as_pep_508(name, entry, path)
            if " @ " not in text:
                if build := re.search(r"\+cu(\d\d)(\d)\b", text):
                    needs.cuda = f"{build[1]}.{build[2]}"
                # pip has no alternatives, of which the last counts, and no build in a range.
                text = re.sub(r"\([^;]*\|\|", "(", re.sub(r"\+[\w.]+", "", text))
            yield required(text, f"{path}: tool.poetry")


def _as_pep_508(name: str, entry: Any, path: Path) -> str:
    from poetry.core.factory import Factory  # slow to import

    logging.getLogger("poetry.core").setLevel(logging.ERROR)  # missing folders are named later
    try:
        given = entry if isinstance(entry, dict) else str(entry)
        return Factory.create_dependency(name, given, root_dir=path.parent).to_pep_508()
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        problem = f"{path}: Poetry cannot read the entry for {name}: {str(error)[:200]}"
        raise BadInput(problem, "Correct it there.") from None
