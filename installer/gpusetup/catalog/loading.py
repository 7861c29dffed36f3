"""Profiles from the catalogue, from a framework's version, or from a user's file."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from gpusetup.base import folders, log
from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import did_you_mean
from gpusetup.base.versions import major_of, numbers, release_of
from gpusetup.catalog import names
from gpusetup.catalog.build import build_profile
from gpusetup.catalog.build_marks import build_tag, cuda_of_index, framework_file_in
from gpusetup.catalog.document import Document, WrongValue, read_document
from gpusetup.catalog.idle_keys import idle_keys
from gpusetup.model import defaults, tables
from gpusetup.model.frameworks import KINDS
from gpusetup.model.profile import Profile

MAX_PARENTS = 20
SEE_PROFILES = "`gpusetup profiles` lists them all."

OnIdle = Literal["refuse", "warn", "pass"]


def catalogue_lock(name: str) -> Path:
    return folders.catalogue() / "locks" / f"{name}.lock"


def lock_beside(path: Path) -> Path:
    return path.with_suffix(".lock")


@cache
def catalogue_profile(name: str) -> Profile:
    path = folders.catalogue() / f"{name}.toml"
    try:
        profile = build_profile(name, read_document(path))
    except WrongValue as wrong:
        raise wrong.in_file(path) from None
    return replace(profile, lock_files=(catalogue_lock(name),))


def load_name(text: str) -> Profile:
    """Any name but an alias, whose meaning depends on the machine."""
    plain, cpu = names.split_cpu(text)
    typed = names.parse_name(plain)
    if typed is None:
        hint = did_you_mean(plain, names.known_names(), SEE_PROFILES)
        raise BadInput(f"There is no profile named {text[:100]!r}.", hint)
    if typed.name in names.ALIASES:
        newest = names.members(typed.name)[-1]
        raise BadInput(f"{text} differs from machine to machine.", f"Name one, such as {newest}.")
    if typed.framework and typed.version:
        try:
            profile = version_profile(typed.name, typed.framework, typed.version)
            profile = with_build(profile, typed.cuda) if typed.cuda else profile
        except WrongValue as wrong:
            raise BadInput(f"{text}: {wrong.problem}", wrong.hint) from None
    else:
        profile = catalogue_profile(typed.name)
    return without_cuda(profile) if cpu else profile


def version_profile(name: str, framework: str, version: str) -> Profile:
    """One exact version, on the parts of its release's profile where the catalogue has that."""
    document: Document = {"framework": {"name": framework, "version": version}}
    if parent_name := names.release_profile(framework, version):
        parent = catalogue_profile(parent_name)
        if parent.framework and parent.framework.version == version:
            return replace(parent, name=name)
        if parent.cuda and parent.cuda.in_wheels and parent.cudnn:
            # Another patch release may bring another cuDNN.
            parent = replace(parent, cudnn=replace(parent.cudnn, version=parent.cudnn.version[0]))
        return build_profile(name, document, parent)
    if numbers(version) < numbers(defaults.nearest_release(framework, version).release):
        document["python"] = {"version": KINDS[framework].early_python}
    # The family's oldest lock may still hold the same CUDA or Python.
    oldest = names.members(names.PREFIXES[framework])[0]
    return replace(build_profile(name, document), lock_files=(catalogue_lock(oldest),))


def without_cuda(profile: Profile) -> Profile:
    """The same framework and packages for the CPU alone, as a stack of its own."""
    if profile.cuda is None:
        return profile
    if profile.python is None:
        raise BadInput(f"{profile.name} is CUDA alone, so nothing is left for a CPU.", SEE_PROFILES)
    # A release that does not fit the GPU would still try to use it.
    document = {"cuda": None, "environment": {"CUDA_VISIBLE_DEVICES": "-1"}}
    cpu = build_profile(profile.name + names.CPU_SUFFIX, document, profile)
    return replace(cpu, source=profile.source, notes=profile.notes, evidence=profile.evidence)


def cuda_builds(profile: Profile) -> list[str]:
    """The CUDA releases that its framework is known to have builds for, the usual one first."""
    framework = profile.framework
    row = framework and tables.framework_release(framework.name, framework.version)
    return [row.cuda, *row.other_builds] if row and profile.cuda and profile.cuda.in_wheels else []


def with_build(profile: Profile, cuda_release: str) -> Profile:
    """The same release, built for another CUDA. Raises WrongValue where that cannot be."""
    framework, python, cuda = profile.framework, profile.python, release_of(cuda_release)
    if not (framework and python and profile.cuda):
        return profile
    kind, usual = framework.kind, defaults.nearest_release(framework.name, framework.version).cuda
    if framework_file_in(framework.requirements):
        plain = defaults.default_framework(framework.name, framework.version, profile.cuda)
        profile = replace(profile, framework=replace(framework, requirements=plain.requirements))
    document: Document = {"cuda": {"version": cuda}}
    if kind.own_index:
        profile = without_build_index(profile, make_room=cuda != usual)
        if cuda != usual:
            mirror = python.index if cuda_of_index(python.index) else None
            top = mirror.rstrip("/").rpartition("/")[0] + "/" if mirror else kind.own_index
            document["python"] = {"index": top + build_tag(cuda)}
    elif kind.profile_per_cuda:
        known = (each for each in cuda_builds(profile) if major_of(each) == major_of(cuda))
        document["cuda"]["version"] = next(known, cuda)
        name = names.build_name(framework.name, framework.version, cuda)
        if name in names.catalogue_names():
            family = set(map(catalogue_lock, names.members(kind.alias)))
            locks = (catalogue_lock(name) if f in family else f for f in profile.lock_files)
            profile = replace(profile, lock_files=tuple(locks))
            document["cuda"]["version"] = catalogue_profile(name).versions["cuda"]
    built = build_profile(profile.name, document, profile)
    parts = ("cuda", "cudnn", "python", "framework", "libraries")
    return replace(profile, **{part: getattr(built, part) for part in parts})


def without_build_index(profile: Profile, make_room: bool) -> Profile:
    """Where room is made for a build's index, any other becomes the first of the extra ones."""
    python = profile.python
    if not (python and python.index):
        return profile
    if cuda_of_index(python.index):
        return replace(profile, python=replace(python, index=None))
    if not make_room:
        return profile
    extra = (python.index, *python.sources.extra_index_urls)
    sources = replace(python.sources, extra_index_urls=extra)
    return replace(profile, python=replace(python, index=None, sources=sources))


def with_ptxas(profile: Profile) -> Profile:
    """For one that lists its framework's requirements itself, as every stored copy does."""
    framework = profile.framework and defaults.with_ptxas(profile.framework, profile.cuda)
    return replace(profile, framework=framework)


def load_file(path: Path, children: tuple[Path, ...] = (), on_idle: OnIdle = "pass") -> Profile:
    """`on_idle` is for a key that has no effect. What finds an installed stack lets it pass."""
    path = path.absolute()
    document = read_document(path)
    name = names.safe_name(document.get("name") or path.stem)
    try:
        parent = _parent(document, path, children, on_idle)
        profile = build_profile(name, document, parent)
    except WrongValue as wrong:
        raise wrong.in_file(path) from None
    for idle in idle_keys(document, profile, parent) if on_idle != "pass" else ():
        # An export or a frozen stack repeats whatever the stack's profile had.
        if on_idle == "refuse" and not {"schema", "description"} <= document.keys():
            raise idle.in_file(path)
        _warn_once(idle.in_file(path).message)
    if names.is_reserved(name) and not _is_catalogue_copy(profile):
        name = names.customised(name)
    lock_files = (lock_beside(path), *profile.lock_files)
    if python := profile.python:
        local = tuple(_from_folder(entry, path.parent) for entry in python.local)
        built = tuple(_from_folder(entry, path.parent) for entry in python.from_source)
        profile = replace(profile, python=replace(python, local=local, from_source=built))
    return replace(profile, name=name, source=path, lock_files=lock_files)


@cache
def _warn_once(message: str) -> None:
    log.say(f"warning: {message}")


def _from_folder(entry: str, folder: Path) -> str:
    """An entry of `python.local` or `.from_source`, whose path may be relative to the profile."""
    location = entry.rpartition(" ")[2]
    if ":" in location:
        return entry
    path, mark, digest = location.partition("#")
    place = Path(os.path.abspath(folder / os.path.expanduser(unquote(path))))
    return f"{entry.removesuffix(location)}{place.as_uri()}{mark}{digest}"


def _parent(
    document: Document, path: Path, children: tuple[Path, ...], on_idle: OnIdle
) -> Profile | None:
    extends = document.get("extends")
    if extends is None:
        return _implied_parent(document)
    if names.is_path(extends):
        file = path.parent / Path(extends).expanduser()
        chain = (*children, path.resolve())
        if file.resolve() in chain or len(chain) > MAX_PARENTS:
            problem = f"{extends} leads in a circle, or through over {MAX_PARENTS} files."
            raise WrongValue("extends", problem, "End the chain with a catalogue profile.")
        if not file.is_file():
            raise WrongValue("extends", f"there is no file {file}.", "Check the path.")
        return load_file(file, chain, on_idle)
    try:
        return load_name(extends)
    except BadInput as error:
        raise WrongValue("extends", error.message, error.hint) from None


def _implied_parent(document: Document) -> Profile | None:
    """With no `extends`, the catalogue's profile for the same framework or toolkit."""
    framework = document.get("framework") or {}
    if file := framework_file_in(framework.get("requirements", ())):
        return version_profile("", file.framework, file.version)
    if "name" in framework and "version" in framework:
        parent = version_profile("", framework["name"], framework["version"])
        kind, cuda = KINDS[framework["name"]], (document.get("cuda") or {}).get("version", "")
        if kind.profile_per_cuda and cuda >= "13":
            return replace(parent, lock_files=(catalogue_lock(f"{kind.profile_prefix}13"),))
        return parent
    release = (document.get("cuda") or {}).get("version", "").split(".")[:2]
    name = "cuda" + "".join(release)
    if not framework and name in names.catalogue_names():
        toolkit = catalogue_profile(name)
        return None if toolkit.framework else toolkit
    return None


def _is_catalogue_copy(profile: Profile) -> bool:
    try:
        original = load_name(profile.name)
    except BadInput:
        return False
    return replace(with_ptxas(profile), description="", lock_files=()) == replace(
        original, description="", lock_files=()
    )
