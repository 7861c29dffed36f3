"""Profiles from the catalogue, from a framework's version, or from a user's file."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import did_you_mean
from gpusetup.base.versions import numbers
from gpusetup.catalog import names
from gpusetup.catalog.build import build_profile
from gpusetup.catalog.document import Document, WrongValue, read_document
from gpusetup.model import defaults
from gpusetup.model.frameworks import KINDS
from gpusetup.model.profile import Profile

MAX_PARENTS = 20
SEE_PROFILES = "`gpusetup profiles` lists them all."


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


def with_ptxas(profile: Profile) -> Profile:
    """For one that lists its framework's requirements itself, as every stored copy does."""
    framework = profile.framework and defaults.with_ptxas(profile.framework, profile.cuda)
    return replace(profile, framework=framework)


def load_file(path: Path, children: tuple[Path, ...] = ()) -> Profile:
    path = path.absolute()
    document = read_document(path)
    name = names.safe_name(document.get("name") or path.stem)
    try:
        profile = build_profile(name, document, _parent(document, path, children))
    except WrongValue as wrong:
        raise wrong.in_file(path) from None
    if names.is_reserved(name) and not _is_catalogue_copy(profile):
        name = names.customised(name)
    lock_files = (lock_beside(path), *profile.lock_files)
    return replace(profile, name=name, source=path, lock_files=lock_files)


def _parent(document: Document, path: Path, children: tuple[Path, ...]) -> Profile | None:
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
        return load_file(file, chain)
    try:
        return load_name(extends)
    except BadInput as error:
        raise WrongValue("extends", error.message, error.hint) from None


def _implied_parent(document: Document) -> Profile | None:
    """With no `extends`, the catalogue's profile for the same framework or toolkit."""
    framework = document.get("framework") or {}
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
