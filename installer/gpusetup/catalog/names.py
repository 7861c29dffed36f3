"""The catalogue's names, and the many ways to type them."""

import os
import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from gpusetup.base import folders
from gpusetup.base.versions import major_of
from gpusetup.catalog.build_marks import build_tag
from gpusetup.model import tables
from gpusetup.model.defaults import nearest_release
from gpusetup.model.frameworks import DEFAULT, KINDS

CPU_SUFFIX = "-cpu"
# Names that stand for the newest profile that fits, and the profiles they choose among.
ALIASES = {
    **{kind.alias: rf"{kind.profile_prefix}\d+" for kind in KINDS.values()},
    "cuda12x": r"cuda12\d+",
    "cuda13x": r"cuda13\d+",
}
PREFIXES = {name: kind.alias for name, kind in KINDS.items()}

_SPELLINGS = {
    "auto": DEFAULT.alias,
    "cuda12": "cuda12x",
    "cuda13": "cuda13x",
    **{
        spelling.replace("-", ""): kind.alias
        for kind in KINDS.values()
        for spelling in (kind.name, *kind.spellings)
    },
    **{
        kind.alias + major: kind.profile_prefix + major
        for kind in KINDS.values()
        for major in ("12", "13")
        if kind.profile_per_cuda
    },
}
_FAMILIES = tuple(kind.profile_prefix for kind in KINDS.values())
_MAX_NAME = 60


class Typed(NamedTuple):
    """What a typed name asks for: an alias, a catalogue profile, or a framework's version."""

    name: str
    framework: str | None = None
    version: str | None = None
    cuda: str | None = None  # of a build other than the usual one


def known_names() -> list[str]:
    """The catalogue's profiles, each family oldest first, then the aliases."""
    return [*catalogue_names(), "auto", *ALIASES]


@cache
def catalogue_names() -> tuple[str, ...]:
    files = (name for name in os.listdir(folders.catalogue()) if name.endswith(".toml"))
    return tuple(sorted((name.removesuffix(".toml") for name in files), key=_order))


def members(alias: str, names: Iterable[str] | None = None) -> list[str]:
    """The names that an alias chooses among, oldest first."""
    among = catalogue_names() if names is None else names
    return sorted((name for name in among if re.fullmatch(ALIASES[alias], name)), key=_order)


def is_path(text: str) -> bool:
    return "/" in text or text.lower().endswith(".toml")


def split_cpu(text: str) -> tuple[str, bool]:
    lower = text.strip().lower()
    return lower.removesuffix(CPU_SUFFIX), lower.endswith(CPU_SUFFIX)


def parse_name(text: str) -> Typed | None:
    """None where the text has the form of no name of ours."""
    if build := re.fullmatch(r"(.{1,60})[+-]cu(\d\d?)(\d)", text.strip().lower()):
        return _other_build(parse_name(build[1]), f"{build[2]}.{build[3]}")
    compact = re.sub(r"\[and-cuda\]|[\s_=@\[\]-]", "", text.lower()).removesuffix(".*")
    undotted = compact.replace(".", "")
    for name in (*catalogue_names(), *ALIASES):
        if (
            _SPELLINGS.get(compact, compact) == name.replace("-", "")
            or _SPELLINGS.get(compact) == name
        ):
            return Typed(name)
    match = re.fullmatch(r"([a-z]+?)v?(\d{1,9}(?:\.\d{1,9}){0,2}(?:\.post\d)?|\d+\.x)", compact)
    if match is None:
        return None
    prefix, version = _SPELLINGS.get(match[1], match[1]), match[2]
    if prefix == "cuda":
        name = "cuda" + "".join(version.split(".")[:2])
        exact = version.count(".") < 2 and undotted in (*catalogue_names(), *ALIASES)
        return Typed(name) if exact and len(version.split(".")[0]) == 2 else None
    framework = next((name for name, short in PREFIXES.items() if short == prefix), None)
    if framework is None or version.endswith("x"):
        return None
    if "." not in version:
        return Typed(prefix + version) if prefix + version in catalogue_names() else None
    return _framework_version(framework, version)


def release_profile(framework: str, version: str) -> str | None:
    """The catalogue's profile for a release, where it has one."""
    row = tables.framework_release(framework, version)
    if row is None:
        return None
    if row.kind.profile_per_cuda:
        newest = row is tables.framework_releases(framework)[-1]
        return row.kind.profile_prefix + major_of(row.cuda) if newest else None
    name = PREFIXES[framework] + row.release.replace(".", "")
    return name if name in catalogue_names() else None


def version_name(framework: str, version: str) -> str:
    return _framework_version(framework, version).name


def build_name(framework: str, version: str, cuda: str) -> str:
    """Such as torch29-cu126; the usual build has no such ending."""
    name, row = version_name(framework, version), nearest_release(framework, version)
    if row.kind.profile_per_cuda and name in catalogue_names():
        return row.kind.profile_prefix + major_of(cuda)
    return name if cuda == row.cuda else f"{name}-{build_tag(cuda)}"


def release_in(name: str) -> tuple[int, ...]:
    """tf210 gives (2, 10)."""
    return _order(name)[1]


def safe_name(text: str) -> str:
    """Fit for a folder, a Jupyter kernel and a shell word."""
    name = re.sub(r"[^a-z0-9._]+", "-", text.lower())[:_MAX_NAME].strip("-._")
    return name if name and text.isascii() else f"{name or 'stack'}-{short_digest(text)}"


def short_digest(text: str) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(text)).hexdigest()[:6]


def is_reserved(name: str) -> bool:
    return parse_name(split_cpu(name)[0]) is not None


def customised(name: str) -> str:
    """For a user's profile that has a name of the catalogue's but other content."""
    return f"{name}-custom"


def _framework_version(framework: str, version: str) -> Typed:
    row = tables.framework_release(framework, version)
    if row and version == row.release:
        version = row.newest
    profile = release_profile(framework, version)
    if row and profile and version == row.newest:
        return Typed(profile)
    return Typed(PREFIXES[framework] + version, framework, version)


def _other_build(usual: Typed | None, cuda: str) -> Typed | None:
    if usual is None or usual.cuda:
        return None
    framework, version = usual.framework, usual.version
    for kind in KINDS.values():
        if kind.own_index and usual.name in members(kind.alias):
            release = ".".join(map(str, release_in(usual.name)))
            framework, version = kind.name, nearest_release(kind.name, release).newest
    if not (framework and version):
        return None
    name = build_name(framework, version, cuda)
    if name == usual.name or name in catalogue_names():
        return usual._replace(name=name)
    return Typed(name, framework, version, cuda)


def _order(name: str) -> tuple[int, tuple[int, ...]]:
    match = re.fullmatch(rf"({'|'.join(_FAMILIES)})(\d)(\d+)|(cuda)(\d\d)(\d+)", name)
    if match is None:
        return 0, ()
    family, major, minor = (group for group in match.groups() if group)
    return (*_FAMILIES, "cuda").index(family), (int(major), int(minor))
