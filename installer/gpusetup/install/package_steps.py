"""Which steps bring a stack's Python packages to what its recipe says."""

from dataclasses import dataclass, replace

from gpusetup.install.layout import Layout
from gpusetup.install.steps.framework import FrameworkStep
from gpusetup.model.lock import WHEELS
from gpusetup.model.target import Target
from gpusetup.records.recipe import Recipe, read_recipe
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import Step


@dataclass(frozen=True)
class PackageChange:
    """What `add`, `remove` or `upgrade` asks for beyond the new recipe."""

    to_prove: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()  # they go even if pip installed them
    postponed: tuple[str, ...] = ()  # builds that had failed before, and are not asked for


def environment_steps(
    layout: Layout, change: PackageChange | None
) -> tuple[FrameworkStep, list[Step]]:
    """The environment as it stays or is built anew, and then any update of it in place."""
    wanted = FrameworkStep(layout)
    earlier = read_recipe(layout.folder)
    if not (earlier and earlier.profile.python) or (wanted.needed and not change):
        return wanted, []
    dropped = change.dropped if change else ()
    present = FrameworkStep(replace(layout, recipe=earlier))
    if not (wanted.needed or dropped or _built_names(earlier) - _built_names(layout.recipe)):
        return wanted, []
    from gpusetup.install.steps.packages import PackagesStep

    if not present.needed:
        return present, [PackagesStep(present, wanted, dropped)]
    return wanted, [PackagesStep(wanted, wanted, dropped)] if dropped else []


def _built_names(recipe: Recipe) -> set[str]:
    python = recipe.whole_profile.python
    entries = (entry.partition(" @ ")[0] for entry in (python.from_source if python else ()))
    return {*entries, *(file.name for file in recipe.lock.files(WHEELS) if file.build)}


def source_steps(
    layout: Layout, stack: Stack, anew: bool, change: PackageChange | None, target: Target
) -> tuple[list[Step], list[Step]]:
    """Those that build, and those that prove what is new."""
    if not (change or _built_names(layout.recipe)):
        return [], []
    from gpusetup.install.builds.step import BuildStep
    from gpusetup.install.builds.wanted import builds_of
    from gpusetup.install.imports.added import AddedProofStep

    change = change or PackageChange()
    builds = [each for each in builds_of(layout.recipe) if each.name not in change.postponed]
    building = BuildStep(layout, stack, builds, anew) if builds else None
    proof = AddedProofStep(layout, stack, change.to_prove, building, target)
    return [building] if building else [], [proof] if proof.needed else []
