"""Installs local folders into a tree of their own, so that env/ stays what the lock says."""

import os

from gpusetup.base import folders
from gpusetup.base.errors import Failure
from gpusetup.base.units import listed
from gpusetup.fetch import direct_url, wheels
from gpusetup.install.builds.folder import SourceFolder
from gpusetup.install.builds.gpus import gpus_of
from gpusetup.install.builds.wanted import built_against
from gpusetup.install.layout import Layout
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
        described, recipe = [each.build_files() for each in self._folders], self.layout.recipe
        return [
            self.folder,
            self.layout.local_folders,
            described,
            built_against(recipe, gpus_of(recipe)),
            gpus_of(recipe),
        ]

    @property
    def failed_before(self) -> bool:
        return (self.folder / _FAILED).exists()

    def inspect(self) -> Status:
        if self.failed_before:
            return needed_because("a build failed last time")
        status = super().inspect()
        return needed_because("it has changed") if "profile" in status.reason else status

    def build(self, work: Work) -> dict[str, str]:
        self._site.mkdir(parents=True)
        (self.folder / "bin").mkdir()
        for each in self._folders:
            try:
                self._install(each, work)
            except Failure as failure:
                self.report(self._problem(each, failure))
        if self.problems:
            (self.folder / _FAILED).touch()
        locked = wheels.distributions(self._framework.folder)
        if locked.keys() & wheels.distributions(self.folder).keys():
            (self._site / _FIRST).touch()
        return {}

    def _install(self, each: SourceFolder, work: Work) -> None:
        from gpusetup.install.builds.backend import FolderBuild
        from gpusetup.install.builds.settings import build_variables
        from gpusetup.install.builds.sources import workplace

        name, environment = each.path.name, self._framework.folder
        variables = build_variables(name, gpus_of(self.layout.recipe), self.layout.profile)
        each.require_package()
        with workplace() as scratch:
            build = FolderBuild(name, each, self._stack, work.fetcher.sources, scratch, variables)
            wheel = build.wheel()
            wheels.Environment(environment, online=False).install_beside(wheel, self.folder)
        # For `pip freeze`, which would name the wheel that is about to go.
        project = wheels.project_of("-".join(wheel.name.split("-")[:2]))
        if info := wheels.distributions(self.folder).get(project):
            origin = {"url": each.path.as_uri(), "dir_info": {"editable": each.editable}}
            direct_url.write(info, origin)

    def _problem(self, each: SourceFolder, failure: Failure) -> Problem:
        from gpusetup.install.cures import cure_for_failed_build

        cause = f"{folders.tilde(each.path)} is not installed: {failure.message}"
        cause += "" if "\n" in cause else "."
        is_project = each is self._folders[0] and each.editable and not self.strict
        if is_project and (root := each.source_root()):
            (self._site / "_gpusetup_project.pth").write_bytes(os.fsencode(f"{root}\n"))
            cause += "\nIts Python modules can be imported anyway, but nothing of it is compiled."
        return Problem(cause, cure_for_failed_build(failure, self._stack, not self.strict))
