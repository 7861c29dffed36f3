"""Builds what has no wheel, or takes it from the cache, and installs it in the environment."""

import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gpusetup.base import folders, log
from gpusetup.base.errors import Failure
from gpusetup.base.units import counted, listed
from gpusetup.fetch import built_wheels, cache, direct_url
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.repositories import Repository
from gpusetup.install.builds.contents import has_cuda_code
from gpusetup.install.builds.settings import jobs_for
from gpusetup.install.builds.wanted import SourceBuild
from gpusetup.install.environment_update import EnvironmentUpdate
from gpusetup.install.layout import Layout
from gpusetup.install.problem import LenientStep, Problem
from gpusetup.model.artifact import Artifact
from gpusetup.model.lock import LockedFile
from gpusetup.records.dependencies import Dependencies
from gpusetup.records.stacks import Stack
from gpusetup.records.user_packages import built_packages
from gpusetup.transaction.step import Status, Work


class BuildStep(LenientStep):
    id = "build"

    def __init__(
        self, layout: Layout, stack: Stack, builds: Sequence[SourceBuild], anew: bool
    ) -> None:
        """With `anew`, the environment is about to be replaced, and those in it go too."""
        self._layout, self._stack, self._all = layout, stack, builds
        there = {} if anew else built_packages(layout.folder / "env")
        self.pending = [each for each in builds if there.get(each.name) != each.key]
        self.installed: list[SourceBuild] = []
        self.with_cuda_code: set[str] = set()  # by name, of those that it has built

    @property
    def summary(self) -> str:
        builds = self.pending or self._all
        gpus = dict.fromkeys(f"sm_{gpu.replace('.', '')}" for each in builds for gpu in each.gpus)
        target = f" for {listed(gpus)}" if gpus else ""
        return f"Build {listed(each.name for each in builds)}{target}"

    def details(self) -> list[str]:
        return list(map(self._line, self.pending))

    def inspect(self) -> Status:
        return Status(needed=bool(self.pending))

    def prepare(self, fetcher: Fetcher, confirm: Callable[[str], None]) -> None:
        for build in self.pending:
            if (wheel := built_wheels.find(build.key)) and not built_wheels.is_intact(wheel):
                log.say(f"The cache's copy of {wheel.name} was changed, and is not used.")
                built_wheels.drop(build.key)
            if fetcher.sources.bundle and not built_wheels.find(build.key):
                built_wheels.take_from(fetcher.sources.bundle, build.key)

    def artifacts(self) -> list[Artifact]:
        sources = (each.source for each in self.pending if not built_wheels.find(each.key))
        return [Artifact.locked(each) for each in sources if isinstance(each, LockedFile)]

    def apply(self, work: Work) -> None:
        for build in self.pending:
            try:
                wheel = built_wheels.find(build.key) or self._build(build, work)
                self._install(build, wheel, work)
            except Failure as failure:
                self.report(self._problem(build, failure))
            else:
                self.installed.append(build)
        work.notes += self._unmet_needs()

    def _unmet_needs(self) -> Iterator[str]:
        """A profile's `from_source` brings no dependencies."""
        python = self._layout.profile.versions["python"] or ""
        dependencies = Dependencies(self._layout.folder / "env", python)
        for build in self.installed:
            if lacking := dependencies.lacking(build.name):
                yield f"warning: {build.name} requires more: gpusetup add {shlex.join(lacking)}"

    def _line(self, build: SourceBuild) -> str:
        if built_wheels.find(build.key):
            return f"{build.name}: take the wheel that was built before"
        source = build.source.file if isinstance(build.source, LockedFile) else build.source
        return (
            f"{folders.tilde(build.path) if build.path else source}: this runs its build in "
            f"{counted(jobs_for(build.name), 'job')}, which is the package's own code"
            f"{', as root' if os.geteuid() == 0 else ''}"
        )

    def _build(self, build: SourceBuild, work: Work) -> Path:
        from gpusetup.install.builds.backend import FolderBuild
        from gpusetup.install.builds.settings import build_variables
        from gpusetup.install.builds.sources import source_folder, workplace

        sources, profile = work.fetcher.sources, self._layout.profile
        now = build.as_it_is_now() if build.path and build.path.exists() else build
        if now != build and build.path:
            work.notes.append(
                f"warning: {folders.tilde(build.path)} has changed since it was added, and was "
                "built as it is now."
            )
        if wheel := built_wheels.find(now.key):
            return wheel
        started, variables = time.monotonic(), build_variables(build.name, build.gpus, profile)
        with workplace() as scratch:
            folder, _ = source_folder(_location(build), scratch, sources.offline)
            if profile.cuda and has_cuda_code(folder.path):
                if not profile.cuda.nvcc:
                    raise Failure("it has CUDA code, and the stack has no nvcc")
                self.with_cuda_code.add(build.name)
            made = FolderBuild(build.name, folder, self._stack, sources, scratch, variables).wheel()
            log.say(f"Built {made.name} in {time.monotonic() - started:.0f} s.")
            return built_wheels.admit(now.key, made)

    def _install(self, build: SourceBuild, wheel: Path, work: Work) -> None:
        update = EnvironmentUpdate(self._layout.folder / "env", work.journal)
        update.staging(replace(work.fetcher.sources, offline=True)).install_built(wheel)
        if build.name not in (staged := update.staged()):
            raise Failure(f"its source is that of {listed(staged)}")
        direct_url.write(staged[build.name], _origin(build))
        update.move_in({}, build.key)
        update.finish()

    def _problem(self, build: SourceBuild, failure: Failure) -> Problem:
        from gpusetup.install.cures import cure_for_failed_build

        where = f" ({folders.tilde(build.path)})" if build.path else ""
        cause = f"{build.name}{where} is not installed: {failure.message}"
        cure = cure_for_failed_build(failure, self._stack, not self.strict)
        return Problem(cause + ("" if "\n" in cause else "."), cure)


def _location(build: SourceBuild) -> str:
    if isinstance(build.source, LockedFile):
        return cache.path_of(Artifact.locked(build.source)).as_uri()
    return build.source


def _origin(build: SourceBuild) -> dict[str, object] | None:
    """What `pip freeze` prints for it."""
    if isinstance(build.source, LockedFile):
        return None
    if build.path:
        return {"url": build.source, "archive_info" if build.path.is_file() else "dir_info": {}}
    repository = Repository.at(build.contents)
    commit = {"vcs": "git", "commit_id": repository.revision or "HEAD"}
    inner = {"subdirectory": repository.subdirectory} if repository.subdirectory else {}
    return {"url": repository.url, "vcs_info": commit, **inner}
