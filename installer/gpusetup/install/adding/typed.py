"""What the user typed after `add`: requirements, folders, files and repositories."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.catalog.requirement import EDITABLE, is_location, parse
from gpusetup.fetch.repositories import PREFIX
from gpusetup.install.builds.folder import SourceFolder

_EXTRAS = re.compile(r"(.+?)(?:\[([\w\s,.-]*)\])?")
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_EXAMPLES = 'Write it like pandas, "pandas>=2" (in quotes), ./folder or git+https://HOST/PATH.'


class TypedSource(NamedTuple):
    location: str
    extras: tuple[str, ...] = ()
    name: str | None = None  # if the user gave one


@dataclass
class TypedPackages:
    requirements: list[Requirement] = field(default_factory=list)
    sources: list[TypedSource] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_typed(
    words: Sequence[str], editable: Sequence[str], lists: Sequence[Path]
) -> TypedPackages:
    typed = TypedPackages()
    for word in words:
        _take(typed, word.strip())
    for word in editable:
        path, extras = _path_and_extras(word.strip())
        if not path.is_dir():
            raise BadInput(f"-e {word}: there is no such folder.", "Clone it, and name the clone.")
        typed.sources.append(TypedSource(EDITABLE + path.as_uri(), extras))
    for file in lists:
        _take_list(typed, file)
    if not (typed.requirements or typed.sources):
        if lists:
            raise BadInput(f"{lists[0]} lists no package.")
        raise BadInput("No package was named.", _EXAMPLES)
    return typed


def _take(typed: TypedPackages, word: str) -> None:
    found = parse(word)
    if found and found.url:
        is_address = is_location(found.url)
        location = found.url if is_address else _path_and_extras(found.url)[0].as_uri()
        _take_location(typed, TypedSource(location, tuple(found.extras), found.name))
    elif is_location(word):
        _take_location(typed, TypedSource(word))
    elif word.startswith((".", "~")) or "/" in word or word.lower().endswith(_ARCHIVES):
        path, extras = _path_and_extras(word)
        _take_location(typed, TypedSource(path.as_uri(), extras))
    elif not found:
        raise BadInput(f"{word[:100]!r} is not a package.", _EXAMPLES)
    elif os.path.isfile(word) and word.lower().endswith((".txt", ".in", ".toml", ".yml")):
        raise BadInput(f"{word} is a file, not a package.", f"To add what it lists: -r {word}")
    elif SourceFolder(Path(word), False).build_files():
        hint = f'For that folder, write ./{word}; for the package on the index, "{word}>=0".'
        raise BadInput(f"{word} is both a folder here and a package's name.", hint)
    else:
        typed.requirements.append(found)


def _take_location(typed: TypedPackages, source: TypedSource) -> None:
    location = source.location
    file = unquote(urlsplit(location).path).rpartition("/")[2]
    if is_local := location.removeprefix(EDITABLE).startswith("file:"):
        path = SourceFolder.named(location).path
        if not path.exists():
            raise BadInput(f"There is no folder or file {path}.", "Check the path.")
        if not (path.is_dir() or file.lower().endswith(_ARCHIVES)):
            hint = "Name its folder; or, if it lists packages, give it with -r."
            raise BadInput(f"{path} is neither a folder, a wheel nor a source archive.", hint)
    if file.endswith(".whl") or (source.name and not (is_local or location.startswith(PREFIX))):
        extras = f"[{','.join(source.extras)}]" if source.extras else ""
        name = source.name or _project_of_wheel(file)
        typed.requirements.append(Requirement(f"{name}{extras} @ {location}"))
    elif is_local or location.startswith(PREFIX):
        typed.sources.append(source)
    else:
        hint = f'For a repository, write {PREFIX}{location}; for an archive, "NAME @ {location}".'
        raise BadInput(f"It is not clear what {location} is.", hint)


def _take_list(typed: TypedPackages, file: Path) -> None:
    from gpusetup.projects.lists import read_list

    needs = read_list(file.absolute(), file.absolute().parent)
    unheeded = [*(each.name for each in needs.source_options), *needs.indexes, *needs.conda]
    if unheeded:
        raise BadInput(
            f"{file} has more than packages from your usual index: {listed(unheeded)}.",
            f"`gpusetup install --for {file}` makes a stack that heeds all of it.",
        )
    for each in needs.requirements:
        for bound in (bound for bound in needs.constraints if bound.name == each.name):
            each.specifier &= bound.specifier
        if each.url:
            _take(typed, str(each))
        else:
            typed.requirements.append(each)
    named = {each.name for each in needs.requirements}
    if others := [str(bound) for bound in needs.constraints if bound.name not in named]:
        typed.notes.append(
            f"warning: constraints on other packages do not count: {listed(others)}."
        )
    for location in needs.locations:
        _take_location(typed, TypedSource(location.removeprefix(EDITABLE)))
    typed.sources += [TypedSource(each.location, each.extras) for each in needs.folders]
    typed.notes += needs.notes


def _path_and_extras(word: str) -> tuple[Path, tuple[str, ...]]:
    found = None if os.path.exists(word) else _EXTRAS.fullmatch(word)
    path, extras = (found[1], found[2] or "") if found else (word, "")
    return Path(os.path.abspath(os.path.expanduser(path))), tuple(re.findall(r"[\w.-]+", extras))


def _project_of_wheel(file: str) -> str:
    try:
        return parse_wheel_filename(file)[0]
    except InvalidWheelFilename:
        hint = "Give it back the name that it was published under."
        raise BadInput(f"{file} is not a wheel's name.", hint) from None
