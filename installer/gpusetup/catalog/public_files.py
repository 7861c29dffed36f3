"""What a stack needs whatever the project names, where the project's own index is no mirror.

The framework, pip and setuptools are chosen apart from the project's packages, and the resolver
is then offered just those files. So the usual index is never asked for a name of the project's.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html import escape
from pathlib import Path

from gpusetup.catalog.locks import stored_lock
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.fetch import cache, index
from gpusetup.fetch.listings import Listings
from gpusetup.fetch.session import Session
from gpusetup.model.artifact import Artifact
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.model.lock import WHEELS, LockedFile
from gpusetup.model.profile import NO_CONDA, PackageSources, Profile, Python

TOOLS = ("pip", "setuptools")


def public_files(
    profile: Profile, listings: Listings, resolve: Callable[[Profile], Resolution]
) -> list[LockedFile]:
    """Only of packages that the profile's own sources have in no version."""
    python, framework = profile.python, profile.framework
    assert python, "only a profile with a Python has wheels"
    added = [name for name in python.sources.public if not listings.files(name)]
    own = names_in((*(framework.requirements if framework else ()), *TOOLS))
    if not added and all(map(listings.files, own)):
        return []
    bounds = [found for found in map(parse, python.prefer) if found and not found.url]
    listings.read(bound.name for bound in bounds)
    bounds = [bound for bound in bounds if not listings.files(bound.name)]
    bare = Python(python.version, index=_frameworks_index(python))
    profile = replace(profile, conda=NO_CONDA)
    files = stored_lock(replace(profile, python=bare), [WHEELS]).files(WHEELS)
    locked = {file.name: file.version for file in files}
    if (
        added
        or not files
        or any(locked[b.name] not in b.specifier for b in bounds if b.name in locked)
    ):
        asked = {found.name: text for text in python.packages if (found := parse(text))}
        packages = tuple(asked.get(name, name) for name in added)
        bare = replace(bare, packages=packages, prefer=tuple(map(str, bounds)))
        files = resolve(replace(profile, python=bare)).files
    listings.read(file.name for file in files)
    return [f for f in files if not (listings.files(f.name) or listings.is_tied(f.name))]


def offering(python: Python, files: Sequence[LockedFile], folder: Path) -> PackageSources:
    """Its sources, and a page in `folder` that links to these files."""
    if not files:
        return python.sources
    session, stop = Session(), threading.Event()

    def link(file: LockedFile) -> str:
        wheel = Artifact.locked(file)
        if cache.has(wheel):
            url = cache.path_of(wheel).as_uri()
        else:
            url = index.locate(session, wheel, _frameworks_index(python), stop)
        return f'<a href="{escape(url)}#sha256={file.sha256}">{file.file}</a>\n'

    page = folder / "public.html"
    with ThreadPoolExecutor(8) as pool:
        try:
            page.write_text("".join(pool.map(link, files)), "utf-8")
        finally:
            stop.set()
    return replace(python.sources, find_links=(*python.sources.find_links, page.as_uri()))


def _frameworks_index(python: Python) -> str | None:
    return python.index if python.index and is_frameworks_index(python.index) else None
