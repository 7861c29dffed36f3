"""Installs local folders into a tree of their own, so that env/ stays what the lock says."""

import os
import shlex

from gpusetup.base import files, folders
from gpusetup.base.errors import Failure
from gpusetup.base.units import listed
from gpusetup.fetch import wheels
from gpusetup.install.layout import Layout
from gpusetup.install.local.folder import BUILD_FILES, SourceFolder
from gpusetup.install.problem import LenientStep, Problem
from gpusetup.install.tree_step import TreeStep
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import Stage, Status, Work, needed_because

_FAILED = ".failed"
_FIRST = ".first"  # tells the stack's hook that a wheel has the name of a local package


class LocalStep(TreeStep, LenientStep):
    stage = Stage.FINISH  # a build may import the framework, so the stack is linked first

    def __init__(self, layout: Layout, stack: Stack, framework: TreeStep) -> None:
        super().__init__(layout, "local")
        self._stack, self._framework = stack, framework
        self._folders = list(map(SourceFolder.named, layout.local_folders))
        self._site = self.folder / layout.site_packages

    @property
    def summary(self) -> str:
        return f"Build and install {listed(folders.tilde(each.path) for each in self._folders)}"

    def details(self) -> list[str]:
        return [
            f"{folders.tilde(each.path)}{', editable' if each.editable else ''}: this runs its "
            f"build, which is the folder's own code{', as root' if os.geteuid() == 0 else ''}"
            for each in self._folders
        ]

    def inputs(self) -> list[object]:
        """What is compiled holds only for the wheels that it was built with."""
        described = [each.build_files() for each in self._folders]
        return [self.folder, self.layout.local_folders, described, self._framework.inputs()]

    def inspect(self) -> Status:
        if (self.folder / _FAILED).exists():
            return needed_because("a build failed last time")
        status = super().inspect()
        return needed_because("it has changed") if "profile" in status.reason else status

    def build(self, work: Work) -> dict[str, str]:
        folders.cache().mkdir(parents=True, exist_ok=True)
        self._site.mkdir(parents=True)
        (self.folder / "bin").mkdir()
        for each in self._folders:
            try:
                self._install(each, work)
            except Failure as failure:
                self.problems += (self._problem(each, failure),)
        if self.problems:
            (self.folder / _FAILED).touch()
        locked = wheels.distributions(self._framework.folder)
        if locked.keys() & wheels.distributions(self.folder).keys():
            (self._site / _FIRST).touch()
        return {}

    def _install(self, each: SourceFolder, work: Work) -> None:
        from gpusetup.install.local.building import FolderBuild

        if not each.path.is_dir():
            raise Failure("there is no such folder")
        if not each.build_files():
            raise Failure(f"it has none of {', '.join(BUILD_FILES)}")
        scratch = work.journal.scratch(folders.cache())
        wheel = FolderBuild(each, self._stack, work.fetcher.sources, scratch).wheel()
        wheels.Environment(self._framework.folder, online=False).install_beside(wheel, self.folder)
        # For `pip freeze`, which would name the wheel that is about to go.
        project = wheels.project_of("-".join(wheel.name.split("-")[:2]))
        if info := wheels.distributions(self.folder).get(project):
            origin = {"url": each.path.as_uri(), "dir_info": {"editable": each.editable}}
            files.write_atomically(info / "direct_url.json", files.json_bytes(origin))

    def _problem(self, each: SourceFolder, failure: Failure) -> Problem:
        from gpusetup.install.cures import cure_for_build

        cause = f"{folders.tilde(each.path)} is not installed: {failure.message}"
        cause += "" if "\n" in cause else "."
        if each is self._folders[0] and each.editable and (root := each.source_root()):
            (self._site / "_gpusetup_project.pth").write_bytes(os.fsencode(f"{root}\n"))
            cause += "\nIts Python modules can be imported anyway, but nothing of it is compiled."
        again = f"gpusetup install --profile {shlex.quote(self._stack.name)}"
        cure = cure_for_build(failure.message, self._stack)
        return Problem(cause, f"{cure} Then `{again}` tries again. {failure.hint}".rstrip())
