"""An ordered list of steps, with what a person should know before saying yes."""

from dataclasses import dataclass, field

from gpusetup.install.problem import LenientStep, Problem
from gpusetup.model.profile import Reason
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import Step


@dataclass
class Plan:
    stack: Stack | None  # None where `undo` concerns no stack
    headline: str
    steps: list[Step]
    notes: list[str] = field(default_factory=list)
    evidence: tuple[Reason, ...] = ()  # what in a project decided its stack
    is_locked: bool = True  # otherwise its steps do not know all of their files yet

    @property
    def working_order(self) -> list[Step]:
        return sorted(self.steps, key=lambda step: step.stage)

    @property
    def pending(self) -> list[Step]:
        return [step for step in self.steps if step.needed]

    @property
    def problems(self) -> list[Problem]:
        """Once it is carried out: what failed and was not rolled back."""
        lenient = (step for step in self.steps if isinstance(step, LenientStep))
        return [problem for step in lenient for problem in step.problems]
