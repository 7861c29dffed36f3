"""An ordered list of steps, with what a person should know before saying yes."""

from dataclasses import dataclass, field
from functools import cached_property

from gpusetup.fetch.sources import Sources
from gpusetup.install.costs import Costs
from gpusetup.install.problem import LenientStep, Problem
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import Reason
from gpusetup.records.recipe import Recipe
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
    recipe: Recipe | None = None  # of the stack that it builds
    sources: Sources = field(default_factory=Sources)
    remarks: tuple[str, ...] = ()  # from resolving, such as a pin that was loosened
    through_sudo: bool = False  # gpusetup itself becomes root for it
    _told_sizes: dict[Artifact, int] = field(default_factory=dict)

    @cached_property
    def costs(self) -> Costs:
        """Ask before it is carried out."""
        return Costs(self.pending, self.recipe, self.sources, self._told_sizes)

    def learn_sizes(self) -> None:
        """Uses the network, for the files that neither the lock nor the tables have a size for."""
        if self.sources.offline or not (unsized := self.costs.unsized):
            return
        from gpusetup.base.activity import waiting
        from gpusetup.fetch.sizes import learn_sizes
        from gpusetup.projects.logins import sources_for

        assert self.recipe, "only a stack's plan has files of unknown size"
        sources = sources_for(self.recipe.whole_profile, self.recipe.lock, self.sources)
        with waiting("Asking for the sizes of files"):
            self._told_sizes = learn_sizes(unsized, sources)
        del self.costs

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
