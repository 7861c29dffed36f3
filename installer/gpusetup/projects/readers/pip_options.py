"""A line of options in a requirements file."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpusetup.base.errors import BadInput
from gpusetup.fetch.variables import filled_in
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects.needs import SourceOption

_WITH_ADDRESS = ("--index-url", "--extra-index-url", "--find-links")
_SOURCES = ("--no-index", *_WITH_ADDRESS, "--trusted-host")  # in pip's order within one line
_OTHER_NAMES = {"-i": "--index-url", "--pypi-url": "--index-url", "-f": "--find-links"}
_IGNORED_WITH_VALUE = ("--no-binary", "--only-binary", "--use-feature")
_IGNORED = ("--pre", "--prefer-binary", "--require-hashes", "--no-deps", "--no-cache-dir")
# The rest of those change how pip works, not what it installs.
NOT_FOLLOWED = ("--pre", "--no-binary", "--only-binary")
_NAMES = (*_SOURCES, *_OTHER_NAMES, *_IGNORED_WITH_VALUE, *_IGNORED)
_WORD = re.compile(r"(--[a-z-]+|-[a-z])=?(.*)")
_FRAMEWORK_LINKS = re.compile("torch_stable|jax-releases")  # the stack has the framework
_HINT = "Check it against pip's requirements file format."


def source_options(line: str, folder: Path, where: str) -> list[SourceOption]:
    found, kept = [], (*_SOURCES, *NOT_FOLLOWED)
    for name, value in _options(line, where):
        if name in kept and not (name == "--find-links" and _FRAMEWORK_LINKS.search(value)):
            address = address_of(value, folder) if name in _WITH_ADDRESS else value
            found.append(SourceOption(name, address, where))
    return sorted(found, key=lambda option: kept.index(option.name))


def _options(line: str, where: str) -> Iterator[tuple[str, str]]:
    try:
        words = (word for word in shlex.split(line.replace("\\", "/")) if word != "=")
    except ValueError:
        raise BadInput(f"{where}: a quotation mark is not closed.", _HINT) from None
    for word in words:
        option = _WORD.fullmatch(word)
        if option is None:
            raise BadInput(f"{where}: {word[:100]!r} belongs on a line of its own.", _HINT)
        typed, value = option.groups()
        # pip takes any start of a name that fits only one.
        fitting = [typed] if typed in _NAMES else [n for n in _NAMES if n.startswith(typed)]
        name = _OTHER_NAMES.get(fitting[0], fitting[0]) if len(fitting) == 1 else ""
        takes_value = name not in (*_IGNORED, "--no-index")
        value = value or (next(words, "") if takes_value else "")
        if not name or takes_value != bool(value) or value.startswith("-"):
            raise BadInput(f"{where}: {typed} is not an option here, or lacks its value.", _HINT)
        yield name, value


def address_of(value: str, folder: Path) -> str:
    """A server's keeps its variables. One that is not set is an error only if the line counts."""
    value = re.sub(r"^\w+://", lambda scheme: scheme[0].lower(), value)
    with suppress(BadInput):
        filled = filled_in(value, "")
        if is_frameworks_index(filled) or filled.startswith("file:/"):
            return filled
        if "://" not in filled and "@" not in filled:
            return (folder / Path(filled.removeprefix("file:")).expanduser()).resolve().as_uri()
    return value
