"""The indexes that a pyproject.toml names for uv, Poetry or PDM, as pip's options."""

from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from gpusetup.base.errors import BadInput
from gpusetup.fetch.settings import is_public_index
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects.needs import SourceOption
from gpusetup.projects.readers.pip_options import address_of

Lookup = Callable[[str, type], Any]
_DEFAULT, _EXTRA, _LINKS = "--index-url", "--extra-index-url", "--find-links"


def index_options(get: Lookup, path: Path, tied: Mapping[str, str]) -> list[SourceOption]:
    """`tied` has, by package, the name of the index that it must come from."""
    found, ties, known = [], [], {"pypi"}
    for tool, option, index in _indexes(get):
        name, where = str(index.get("name")).lower(), f"{path}: tool.{tool}"
        known.add(name)
        url = address_of(str(index["url"]), path.parent) if "url" in index else ""
        if not url or is_frameworks_index(url):
            continue
        if option:
            found.append(SourceOption(option, url, where, wins=tool == "uv"))
        if not is_public_index(url):
            packages = (package for package, wanted in tied.items() if wanted == name)
            kind = _LINKS if index.get("format") == "flat" else _EXTRA
            ties += [SourceOption(kind, url, where, only_for=package) for package in packages]
    if missing := next((package for package, name in tied.items() if name not in known), None):
        problem = f"{missing} is to come from the index {tied[missing]}, which is not defined"
        raise BadInput(f"{path}: {problem}.", "Add that index, with its url.")
    if get("tool.uv.no-index", bool):
        found.append(SourceOption("--no-index", "", f"{path}: tool.uv"))
    if all(is_public_index(each.value) for each in found):
        found = []  # the user's mirror of it serves as well
    # The default comes first, as it would drop those before it.
    return [*sorted(found, key=lambda each: each.name != _DEFAULT), *ties]


def index_addresses(get: Lookup, tied_to: Collection[str]) -> list[str]:
    """Of those that are searched for anything. The framework's own tell which CUDA is meant."""
    used = (i for _, option, i in _indexes(get) if option or str(i.get("name")).lower() in tied_to)
    return [str(index["url"]) for index in used if "url" in index]


def _indexes(get: Lookup) -> Iterator[tuple[str, str | None, Mapping[str, Any]]]:
    """Each with its tool and its option. One that serves only packages tied to it has none."""

    def tables(key: str) -> list[dict[str, Any]]:
        return [each for each in get(key, list) if isinstance(each, dict)]

    for index in tables("tool.uv.index"):
        option = _DEFAULT if index.get("default") else _EXTRA
        option = _LINKS if index.get("format") == "flat" else option
        yield "uv", None if index.get("explicit") else option, index
    for option in (_DEFAULT, _EXTRA, _LINKS):
        key = f"tool.uv.{option[2:]}"
        for url in filter(None, [get(key, str)] if option == _DEFAULT else get(key, list)):
            yield "uv", option, {"url": url}

    # A primary source turns the public index off, unless that is listed too.
    sources = tables("tool.poetry.source")
    has_default = any(str(each.get("name")).lower() == "pypi" for each in sources)
    for source in sources:
        priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
        replaces = priority in ("primary", "default") and not has_default
        replaces &= not is_frameworks_index(str(source.get("url")))
        has_default |= replaces
        yield "poetry", None if priority == "explicit" else _DEFAULT if replaces else _EXTRA, source

    for source in tables("tool.pdm.source"):
        option = _DEFAULT if source.get("name") == "pypi" else _EXTRA
        yield "pdm", _LINKS if source.get("type") == "find_links" else option, source
