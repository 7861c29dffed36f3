"""Gives an environment that stays the bounds that today's tables have for it."""

from gpusetup.install.steps.framework import FrameworkStep
from gpusetup.records.user_packages import CONSTRAINTS
from gpusetup.transaction.step import Stage, Status, Step, Work


class ConstraintsStep(Step):
    id = "bounds"
    stage = Stage.BUILD
    summary = "Update the bounds that the stack's pip keeps to"

    def __init__(self, framework: FrameworkStep) -> None:
        self._folder, self._profile = framework.folder, framework.layout.profile

    def inspect(self) -> Status:
        return Status(needed=(self._folder / CONSTRAINTS).read_text() != self._text())

    def apply(self, work: Work) -> None:
        from gpusetup.install.environment_update import EnvironmentUpdate

        update = EnvironmentUpdate(self._folder, work.journal)
        update.write(CONSTRAINTS, self._text().encode())
        update.finish()

    def _text(self) -> str:
        from gpusetup.install.steps.pins import constraints_text

        return constraints_text(self._folder, self._profile)
