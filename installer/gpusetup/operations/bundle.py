"""`bundle`: one file with all that any machine needs for a stack, and with gpusetup itself."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from gpusetup.base import files, folders, log
from gpusetup.base.errors import BadInput, Failure, Refused
from gpusetup.base.run_lock import run_lock
from gpusetup.base.units import size_text
from gpusetup.fetch import cache
from gpusetup.fetch.bundle_archive import PORTABLE, SETUP
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
from gpusetup.install.choosing import choose, resolved
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.fitness import require_fit
from gpusetup.install.layout import Layout
from gpusetup.install.local.elsewhere import without_local_folders
from gpusetup.install.request import Request
from gpusetup.model.artifact import Artifact
from gpusetup.model.lock import WHEELS
from gpusetup.portable import archive
from gpusetup.projects.logins import sources_for
from gpusetup.records.bundle import Bundle, write_bundle
from gpusetup.records.recipe import Recipe
from gpusetup.transaction import space


@dataclass(frozen=True)
class Made:
    recipe: Recipe
    artifacts: list[Artifact]
    notes: list[str]


def make_bundle(request: Request, path: Path, confirm: Callable[[str], None]) -> Made:
    _require_place(path)
    choice = choose(request)
    if request.other_machine:
        require_fit(choice.recipe.profile, request)
    log.say(f"Bundling {choice.recipe.profile.name}: {choice.recipe.scope}, as {choice.why_scope}.")
    recipe, left_out = without_local_folders(resolved(choice, request.sources.offline).recipe)
    _require_hashes(recipe)
    sources = sources_for(recipe.profile, recipe.lock, request.sources)
    with run_lock(folders.state() / "lock", log.say), closing(Fetcher(sources)) as fetcher:
        made = _gather(Layout(recipe, choice.folder), fetcher, confirm, path)
    with archive.workplace() as work:
        portable = _portable(request.sources, work)
        (work / SETUP).write_text(archive.setup_script(files.sha256_of(portable)))
        _require_room(path, made.artifacts, portable.stat().st_size)
        write_bundle(path, made.recipe, made.artifacts, {SETUP: work / SETUP, PORTABLE: portable})
    return replace(made, notes=[*left_out, *made.notes])


def _gather(layout: Layout, fetcher: Fetcher, confirm: Callable[[str], None], path: Path) -> Made:
    """Asks nothing of this machine: what it has already, another may lack."""
    recipe, sources, spare = layout.recipe, cuda_sources(layout), None
    needed = [Artifact.locked(f) for part in recipe.lock_parts for f in recipe.lock.files(part)]
    needed += sources.toolkit.toolkit_downloads()
    if recipe.profile.cudnn:
        downloads = sources.cudnn.cudnn_downloads(recipe.profile.cudnn, fetcher, confirm)
        recipe = replace(recipe, profile=replace(recipe.profile, cudnn=downloads.cudnn))
        needed += downloads.needed
        spare = downloads.without_dpkg
    made = Made(recipe, list(dict.fromkeys(needed)), [])
    _require_room(path, made.artifacts)
    _fetch(made.artifacts, fetcher)
    if spare:
        try:
            _fetch([spare], fetcher)
            made.artifacts.append(spare)
        except Failure as failure:
            made.notes.append(
                f"warning: it installs only where there is dpkg, as it lacks cuDNN's tarball. "
                f"{failure.message}"
            )
    return made


def _fetch(artifacts: list[Artifact], fetcher: Fetcher) -> None:
    # A file that rotted in the cache would otherwise show only where there is no network.
    for artifact in filter(cache.has, artifacts):
        cache.recheck(artifact)
    fetcher.fetch(artifacts, unpack=False)


def _portable(sources: Sources, work: Path) -> Path:
    if sources.bundle and sources.offline:
        Bundle(sources.bundle).extract(PORTABLE, work / PORTABLE)
        return work / PORTABLE
    return archive.portable_archive(replace(sources, bundle=None))


def _require_place(path: Path) -> None:
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "not a plain file"
        raise BadInput(f"-o {path} is {what}.", "Give a file's name, such as -o stack.tar")
    if not path.parent.is_dir():
        raise BadInput(f"-o {path}: there is no folder {path.parent}.")
    if not files.is_writable(path.parent):
        raise Refused(f"You may not write to {path.parent}.", "Choose another place with -o.")


def _require_hashes(recipe: Recipe) -> None:
    wheels = recipe.lock.parts.get(WHEELS)
    if wheels and wheels.unlocked:
        raise Refused(
            f"A bundle cannot hold {wheels.unlocked[0]}: a repository or a folder has no hash.",
            "Require a released version of it; or leave it out, and add it on the other machine.",
        )


def _require_room(path: Path, artifacts: list[Artifact], more: int = 0) -> None:
    size = more + sum(cache.known_size(artifact) or 0 for artifact in artifacts)
    if size > (free := space.free_space(path.parent)):
        raise Refused(
            f"The bundle takes {size_text(size)}, and {path.parent} has {size_text(free)} free.",
            "Choose another place with -o.",
        )
