"""`bundle`: one file with all that any machine needs for a stack, and with gpusetup itself."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpusetup.base import files, folders, log
from gpusetup.base.activity import activity, waiting
from gpusetup.base.errors import Failure, Refused
from gpusetup.base.run_lock import run_lock
from gpusetup.base.units import size_text
from gpusetup.fetch import cache
from gpusetup.fetch.bundle_archive import PORTABLE, SETUP
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.current.recipe import as_it_is_now, choose_installed
from gpusetup.install.fitness import require_fit
from gpusetup.install.layout import Layout
from gpusetup.install.local.elsewhere import without_local_folders
from gpusetup.install.request import Request
from gpusetup.model.artifact import Artifact
from gpusetup.operations.bundled_addresses import with_every_file_locked
from gpusetup.operations.bundled_builds import built_wheels_of, with_contents_named
from gpusetup.operations.output_file import require_place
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
    built: list[str] = field(default_factory=list)  # the names of wheels


def make_bundle(request: Request, path: Path, confirm: Callable[[str], None]) -> Made:
    require_place(path, "stack.tar")
    with waiting("Choosing the stack"):
        choice = choose_installed(request)
    if request.other_machine:
        require_fit(choice.recipe.profile, request)
    log.say(f"Bundling {choice.recipe.profile.name}: {choice.recipe.scope}, as {choice.why_scope}.")
    with waiting("Listing the stack's files"):
        current = as_it_is_now(choice, request.sources)
        recipe, left_out = without_local_folders(with_contents_named(current.recipe))
        recipe = with_every_file_locked(recipe, current.changes, request.sources.offline)
        built, about_builds = built_wheels_of(recipe, current.changes)
    sources = sources_for(recipe.whole_profile, recipe.lock, request.sources)
    with (
        run_lock(folders.state() / "lock", log.say),
        waiting("Gathering and checking files"),
        closing(Fetcher(sources)) as fetcher,
    ):
        made = _gather(Layout(recipe, choice.folder), fetcher, confirm, path)
    with archive.workplace() as work:
        portable = _portable(request.sources, work, request.target.architecture)
        (work / SETUP).write_text(
            archive.setup_script(files.sha256_of(portable), request.target.architecture)
        )
        extras = {SETUP: work / SETUP, PORTABLE: portable, **built}
        _require_room(path, made.artifacts, sum(file.stat().st_size for file in extras.values()))
        with activity(f"Write {path.name}"):
            write_bundle(path, made.recipe, made.artifacts, extras)
    notes = [*current.notes, *left_out, *about_builds, *made.notes]
    return replace(made, notes=notes, built=[wheel.name for wheel in built.values()])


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


def _portable(sources: Sources, work: Path, architecture: str) -> Path:
    if sources.bundle and sources.offline:
        with waiting(f"Reading {sources.bundle.name}"):
            Bundle(sources.bundle).extract(PORTABLE, work / PORTABLE)
        return work / PORTABLE
    return archive.portable_archive(replace(sources, bundle=None), architecture)


def _require_room(path: Path, artifacts: list[Artifact], more: int = 0) -> None:
    size = more + sum(cache.known_size(artifact) or 0 for artifact in artifacts)
    if size > (free := space.free_space(path.parent)):
        raise Refused(
            f"The bundle takes {size_text(size)}, and {path.parent} has {size_text(free)} free.",
            "Choose another place with -o.",
        )
