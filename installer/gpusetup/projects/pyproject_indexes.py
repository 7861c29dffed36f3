"""The indexes that a pyproject.toml names for uv, Poetry or PDM, as pip's options."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gpusetup.base.errors import BadInput
from gpusetup.fetch.settings import is_public_index
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects.needs import SourceOption
from gpusetup.projects.pip_options import address_of

Lookup = Callable[[str, type], Any]
_DEFAULT, _EXTRA, _LINKS = "--index-url", "--extra-index-url", "--find-links"


def index_options(get: Lookup, path: Path, tied: Mapping[str, str]) -> list[SourceOption]:
    """`tied` has, by an index's name, a package that must come from it."""
    found, named = [], {}
    for tool, option, index in _indexes(get):
        url = address_of(str(index["url"]), path.parent) if "url" in index else ""
        if not url or is_frameworks_index(url):
            continue
        if not is_public_index(url):
            named[str(index.get("name")).lower()] = option
        if option:
            found.append(SourceOption(option, url, f"{path}: tool.{tool}", wins=tool == "uv"))
    if get("tool.uv.no-index", bool):
        found.append(SourceOption("--no-index", "", f"{path}: tool.uv"))
    if all(is_public_index(each.value) for each in found):
        found = []  # the user's mirror of it serves as well
    is_replaced = any(each.name in (_DEFAULT, "--no-index") for each in found)
    is_replaced &= not any(is_public_index(each.value) for each in found)
    for name in tied.keys() & named.keys():
        if not (is_replaced and named[name]):
            raise BadInput(
                f"{path}: {tied[name]} is to come from the index {name} alone, and gpusetup "
                "cannot tie one package to an index.",
                "Make that the project's default or primary index, or give the wheel's address.",
            )
    return sorted(found, key=lambda each: each.name != _DEFAULT)  # it would drop those before it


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
    sources = [each for each in sources if not is_frameworks_index(str(each.get("url")))]
    has_default = any(str(each.get("name")).lower() == "pypi" for each in sources)
    for source in sources:
        priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
        replaces = priority in ("primary", "default") and not has_default
        has_default |= replaces
        yield "poetry", None if priority == "explicit" else _DEFAULT if replaces else _EXTRA, source

    for source in tables("tool.pdm.source"):
        option = _DEFAULT if source.get("name") == "pypi" else _EXTRA
        yield "pdm", _LINKS if source.get("type") == "find_links" else option, source
