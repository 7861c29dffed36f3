"""Keys of a profile's file that are valid, and would change nothing in its stack."""

from collections.abc import Iterator

from gpusetup.base.versions import major_of, numbers, release_of, within
from gpusetup.catalog.document import Document, WrongValue
from gpusetup.catalog.locks import read_lock
from gpusetup.model import defaults, tables
from gpusetup.model.lock import WHEELS
from gpusetup.model.profile import Cuda, Profile, Python

_REMOVE = "Remove it."
_FOR_NVCC = "For a compiler that matches, write cuda.nvcc = true or pass --nvcc."
_CUDNN_WHEEL = "nvidia-cudnn-"


def idle_keys(document: Document, profile: Profile, parent: Profile | None) -> Iterator[WrongValue]:
    """An empty list or `false` asks for nothing, so it is never one."""
    said = {
        f"{name}.{key}": value
        for name, section in document.items()
        if isinstance(section, dict)
        for key, value in section.items()
        if value
    }
    found = [*_of_cuda(said, profile, parent), *_of_framework(said, profile)]
    if profile.cuda and profile.cuda.in_wheels:
        found += _beside_wheels(said, profile, profile.cuda, parent)
        if document.get("cudnn", {}) is None and profile.framework:
            found.append(("cudnn", "the framework's wheels bring cuDNN all the same", _REMOVE))
    if profile.python:
        found += _of_python(said, profile, profile.python)
        found += _of_sources(said.get("python.sources", {}), profile.python)
    elif document.get("environment"):
        found.append(("environment", "the stack's Python sets these, and it has none", _REMOVE))
    return (WrongValue(key, f"has no effect: {why}.", hint) for key, why, hint in found)


_Found = Iterator[tuple[str, str, str]]  # a key, why it is idle, and a hint


def _of_cuda(said: Document, profile: Profile, parent: Profile | None) -> _Found:
    is_for_cpu = parent and parent.framework and parent.cuda is None
    for key in said.keys() & {"cuda.nvcc", "cuda.build_for"} if is_for_cpu else ():
        yield key, "the parent is for the CPU alone", "Extend a profile that has CUDA."
    if "cuda.build_for" in said and profile.python is None:
        yield "cuda.build_for", "a stack with no Python builds no extensions", _REMOVE
    if profile.cudnn and all(deb.sha256 for deb in profile.cudnn.debs):
        for key in sorted(said.keys() & {"cudnn.key_url", "cudnn.key_fingerprint"}):
            yield key, "it checks debs that have no sha256, and there are none", _REMOVE


def _beside_wheels(said: Document, profile: Profile, cuda: Cuda, parent: Profile | None) -> _Found:
    framework = profile.framework
    owner = f"{framework.kind.title} {framework.version}" if framework else "this stack"
    why, hint = f"{owner} has CUDA and cuDNN in wheels", _FOR_NVCC
    if framework and framework.kind.uses_toolkit:
        hint += " For a toolkit in place of the wheels, cuda.in_wheels = false."
    keys = ["cuda.conda", "cudnn.conda", "cudnn.debs", "cudnn.tarball"]
    keys += ["cuda.url"] if numbers(cuda.version) >= (12,) else []  # earlier, nvcc comes from it
    yield from ((key, why, hint) for key in keys if key in said)
    if framework is None or _names_nvidias_wheels(said):
        return
    row = defaults.nearest_release(framework.name, framework.version)
    builds = [
        row.cuda,
        *row.other_builds,
        *([parent.cuda.release] if parent and parent.cuda else ()),
    ]
    version = release_of(said.get("cuda.version", row.cuda))
    if not framework.kind.own_index and not any(within(each, version) for each in builds):
        brought = next(each for each in reversed(builds) if major_of(each) == major_of(version))
        yield "cuda.version", f"the wheels of {owner} bring CUDA {brought}", f'Write "{brought}".'
    if (cudnn := said.get("cudnn.version")) and cuda.release == row.cuda:
        known = [*_locked_cudnn(profile), row.cudnn]
        if not any(within(each, cudnn) for each in known):
            why = f"the wheels of {owner} bring cuDNN {known[0]}"
            yield "cudnn.version", why, f'Write "{major_of(known[0])}", or leave it out.'


def _names_nvidias_wheels(said: Document) -> bool:
    """Then a version describes what they bring."""
    keys = ("python.packages", "python.prefer", "python.overrides", "framework.pins")
    texts = (text for key in (*keys, "framework.requirements") for text in said.get(key, ()))
    return any(text.startswith("nvidia") or " @ " in text for text in texts)


def _locked_cudnn(profile: Profile) -> list[str]:
    locks = (read_lock(path) for path in profile.lock_files if path.exists())
    files = (file for lock in locks for file in lock.files(WHEELS))
    return [file.version for file in files if file.name.startswith(_CUDNN_WHEEL)]


def _of_framework(said: Document, profile: Profile) -> _Found:
    if (framework := profile.framework) and (interface := said.get("framework.interface")):
        has_any = framework.name in tables.read_table("ecosystem")["earlier_interface"]
        if not has_any or major_of(framework.version) == interface:
            title = f"{framework.kind.title} {framework.version}"
            yield "framework.interface", f"{title} has no earlier interface to give", _REMOVE


def _of_python(said: Document, profile: Profile, python: Python) -> _Found:
    if profile.framework and not (python.packages or python.local or python.from_source):
        for key in sorted(said.keys() & {"python.resolve_before", "python.import_packages"}):
            yield key, "it is about python.packages, and there are none", "Name some, or remove it."
    bounding = ("python.prefer", "python.overrides", "framework.pins")
    if said.keys().isdisjoint((*bounding, "python.optional")):
        return
    from gpusetup.catalog.requirement import parse  # `packaging` is slow to import

    named = {each.name for each in map(parse, python.packages) if each}
    for name in (name for name in said.get("python.optional", ()) if name not in named):
        yield "python.optional", f"{name} is not among python.packages", "Add it there too."
    for key, text in ((each, entry) for each in bounding for entry in said.get(each, ())):
        if (bound := parse(text)) is None:
            yield key, f"{text!r} names no package", 'Write "NAME @ ADDRESS".'
        elif not (bound.specifier or bound.url or key == "python.overrides"):
            hint = "Give it a version. To install it, put it into python.packages."
            yield key, f"{text!r} bounds nothing", hint


def _of_sources(said: Document, python: Python) -> _Found:
    sources = python.sources
    for key in ("index_url", "extra_index_urls") if sources.no_index else ():
        if said.get(key):
            yield (
                f"python.sources.{key}",
                "no_index turns every index off",
                "Remove one of the two.",
            )
    if said.get("public") and not sources.replaces_default:
        why = "your usual index is searched anyway, as nothing replaces it"
        yield "python.sources.public", why, "Remove it, or set index_url."
    if said.get("in_order") and not (python.index or sources.index_url or sources.extra_index_urls):
        yield "python.sources.in_order", "the profile names no index", _REMOVE
