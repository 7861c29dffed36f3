"""pyproject.toml: the standard's tables, with those of uv, Poetry and the build tools."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput
from gpusetup.base.user_toml import read_toml
from gpusetup.projects.needs import Needs, required
from gpusetup.projects.readers.poetry_tables import poetry_sources, read_poetry
from gpusetup.projects.readers.pyproject_indexes import Lookup, index_addresses, index_options
from gpusetup.projects.readers.requirements_txt import read_requirements
from gpusetup.projects.readers.uv_sources import add_uv_sources, entries_of


def read_pyproject(path: Path, needs: Needs) -> None:
    data = read_toml(path)
    get = partial(lookup, data, path)
    if (settings := path.with_name("uv.toml")).is_file():  # it takes the place of [tool.uv]'s
        uv = get("tool.uv", dict) | read_toml(settings)
        data["tool"] = get("tool", dict) | {"uv": uv}
    if name := get("project.name", str) or get("tool.poetry.name", str):
        needs.name = canonicalize_name(name)
    needs.set_python(get("project.requires-python", str), path)
    needs.is_package = _is_package(get)
    for text in get("project.dependencies", list):
        needs.add(str(text), f"{path}: project.dependencies")
    _read_dynamic(get, path, needs)
    for extra, texts in get("project.optional-dependencies", dict).items():
        where = f"{path}: project.optional-dependencies.{extra}"
        texts = texts if isinstance(texts, list) else [texts]
        needs.extras[extra] = [required(str(text), where) for text in texts]
    _read_groups(get, path, needs)
    read_poetry(get("tool.poetry", dict), path, needs)
    for text in get("tool.uv.constraint-dependencies", list):
        needs.add(str(text), f"{path}: tool.uv", constraint=True)
    overrides = get("tool.uv.override-dependencies", list)
    needs.overrides += [required(text, path) for text in overrides if isinstance(text, str)]
    add_uv_sources(get, path, needs)
    sources = {**poetry_sources(get("tool.poetry", dict), path), **get("tool.uv.sources", dict)}
    # Of a package's several indexes, that for Linux and a GPU counts.
    tied = {
        name: str(entry.get("index") or entry.get("source")).lower()
        for name, entry in sorted(entries_of(sources), key=lambda each: _is_for_gpu(each[1]))
        if "index" in entry or "source" in entry
    }
    needs.source_options += index_options(get, path, tied)
    needs.indexes += index_addresses(get, tied.values())


def lookup(data: dict[str, Any], path: Path, key: str, kind: type) -> Any:
    """The value at a dotted key, or an empty one."""
    value: Any = data
    for piece in key.split("."):
        value = value.get(piece) if isinstance(value, dict) else None
    if value is not None and not isinstance(value, kind):
        expected = {list: "a list", dict: "a table", bool: "true or false"}.get(kind, "text")
        raise BadInput(f"{path}: {key} must be {expected}.", "Correct it there.")
    return value or kind()


def _is_for_gpu(entry: dict[str, Any]) -> bool:
    return not re.search(r"cpu|rocm|xpu|== .(darwin|win32)|!= .linux", str(list(entry.values())))


def _is_package(get: Lookup) -> bool:
    """As for uv, a project with no build system is an application."""
    switches = (
        ("tool.uv", "package"),
        ("tool.poetry", "package-mode"),
        ("tool.pdm", "distribution"),
    )
    said = [value for key, name in switches if (value := get(key, dict).get(name)) is not None]
    described = get("project.name", str) or get("tool.poetry.name", str)
    return bool(all(said) and described and (said or get("build-system", dict)))


def _read_dynamic(get: Lookup, path: Path, needs: Needs) -> None:
    files = get("tool.setuptools.dynamic.dependencies", dict).get("file", [])
    files = [*files] if isinstance(files, list) else [files]
    files += get("tool.hatch.metadata.hooks.requirements_txt.files", list)
    for file in files:
        read_requirements(path.parent / str(file), needs)
    elsewhere = files or get("tool.poetry", dict) or (path.parent / "setup.py").exists()
    needs.is_complete = "dependencies" not in get("project.dynamic", list) or bool(elsewhere)


def _read_groups(get: Lookup, path: Path, needs: Needs) -> None:
    if not (groups := get("dependency-groups", dict)):
        return
    from packaging.dependency_groups import resolve_dependency_groups

    where, default = f"{path}: dependency-groups", get("tool.uv", dict).get("default-groups", ())
    for name in groups:
        try:
            texts = resolve_dependency_groups(groups, name)
        except Exception as error:  # an ExceptionGroup, which Python 3.10 cannot name
            cause = getattr(error, "exceptions", [error])[0]
            raise BadInput(f"{where}.{name}: {str(cause)[:200]}", "Correct it there.") from None
        found = [required(text, where) for text in texts]
        needs.extras.setdefault(name, []).extend(found)
        if name != "dev" and (default == "all" or (isinstance(default, list) and name in default)):
            needs.requirements += found
