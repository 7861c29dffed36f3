"""`add`, `remove` and `upgrade`: each makes a new recipe, and installs that, all or nothing."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.errors import BadInput
from gpusetup.catalog.fit import check_fit
from gpusetup.catalog.remarks import collected_remarks
from gpusetup.fetch.wheels import distributions
from gpusetup.install.adding.changes import Changing, NewRecipe
from gpusetup.install.architecture import require_this_machine
from gpusetup.install.builds.wanted import builds_of
from gpusetup.install.choosing import Choice, gpus_to_build_for, resolved, runs_code_for
from gpusetup.install.fitness import require_fit
from gpusetup.install.plan import Plan
from gpusetup.install.planner import plan_install
from gpusetup.install.problem import LenientStep
from gpusetup.install.request import Request
from gpusetup.install.shell.step import ShellStep, has_block
from gpusetup.model.lock import WHEELS
from gpusetup.operations.consent import Dialogue
from gpusetup.operations.install import (
    Outcome,
    approve_with_room,
    become_root,
    carry_out,
    check_gpu,
)
from gpusetup.records import stacks
from gpusetup.records.recipe import RECIPE, Recipe, read_recipe
from gpusetup.records.stacks import Stack
from gpusetup.records.user_packages import built_packages, version_of
from gpusetup.transaction.prefix import sharing
from gpusetup.transaction.runner import locked
from gpusetup.transaction.step import Step


@dataclass(frozen=True)
class PackageCommand:
    action: str  # as the journal and `undo` call it
    request: Request
    new_recipe: Callable[[Changing], NewRecipe]


@dataclass(frozen=True)
class PlannedChange:
    plan: Plan
    before: Recipe
    choice: Choice
    request: Request
    present: dict[str, str]  # each package's version when it was planned

    def versions(self, done: bool) -> dict[str, tuple[str | None, str | None]]:
        """Before and after, of each package that changes. A dry run knows only the locked ones."""
        if done:
            before, after = self.present, _installed_versions(self.choice.folder)
        else:
            locks = (self.before.lock, self.choice.recipe.lock)
            before, after = ({f.name: f.version for f in lock.files(WHEELS)} for lock in locks)
        pairs = {name: (before.get(name), after.get(name)) for name in sorted({*before, *after})}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def plan_change(command: PackageCommand) -> PlannedChange:
    require_this_machine(command.request.target)
    stack, before = _installed(command.request.profile)
    request = replace(command.request, keep_old=True, modify_shell=has_block())
    if request.other_machine:
        require_fit(before.profile, request)
    recipe = replace(before, build_for=gpus_to_build_for(request, before.profile, before))
    with collected_remarks() as remarks:
        new = command.new_recipe(Changing(stack, recipe, request))
        recipe = _for_these_gpus(new.recipe, before, request)
        choice = resolved(Choice(recipe, new.folder or stack.folder, ""), request.sources.offline)
    choice = replace(choice, remarks=tuple(remarks))
    profile, moves = choice.recipe.profile, choice.folder != stack.folder
    fit = require_fit(profile, request) if moves else check_fit(profile, request.target)
    there = built_packages(stack.folder / "env")
    unbuilt = (each.name for each in builds_of(before) if each.name not in there)
    postponed = tuple(name for name in unbuilt if not moves and name not in new.change.to_prove)
    as_default = stacks.default_folder() == stack.folder
    plan = plan_install(choice, request, fit, as_default, replace(new.change, postponed=postponed))
    plan.steps = _steps_for_change(plan, choice.recipe, before, request, as_default)
    plan.headline, plan.evidence = f"{new.title}.", ()
    plan.notes = [*new.notes, *(n for n in plan.notes if n not in profile.notes)]
    plan.learn_sizes()
    return PlannedChange(plan, before, choice, request, _installed_versions(stack.folder))


def change_packages(command: PackageCommand, dialogue: Dialogue) -> tuple[PlannedChange, Outcome]:
    folder = _installed(command.request.profile)[0].folder
    if not files.is_writable(folder) and os.geteuid() != 0:
        become_root(command.request, folder)
    with locked() as runner:
        planned = plan_change(command)
        plan, choice, request = planned.plan, planned.choice, planned.request
        if not plan.pending:
            notes = [*plan.remarks, *plan.notes, *runner.take_notes()]
            return planned, Outcome(plan, runner.recovered, notes)
        approve_with_room(plan, dialogue)
        with sharing(choice.folder):
            notes = carry_out(runner, plan, choice, request, dialogue, command.action)
    if choice.folder == folder:
        return planned, Outcome(plan, True, notes)
    fit = check_fit(choice.recipe.profile, request.target)
    return planned, Outcome(plan, True, notes, check_gpu(plan, request, fit))


def _installed(text: str | None) -> tuple[Stack, Recipe]:
    stack = stacks.require_native(stacks.require_in_place(stacks.require_stack(text)))
    if (recipe := read_recipe(stack.folder)) is None:
        raise BadInput(
            f"{folders.tilde(stack.folder / RECIPE)} is missing or damaged.",
            "Install the stack again, which repairs it. Your packages and files stay.",
        )
    if recipe.profile.python is None:
        hint = "Name another with --profile; `gpusetup list` shows them."
        raise BadInput(f"{stack.name} is CUDA alone, with no Python for packages.", hint)
    return stack, recipe


def _installed_versions(folder: Path) -> dict[str, str]:
    found = distributions(folder / "env") | distributions(folder / "local")
    return {name: version_of(info) for name, info in found.items()}


def _for_these_gpus(recipe: Recipe, before: Recipe, request: Request) -> Recipe:
    """What is built now is for this machine too, beside those that the stack has served."""
    had = {(each.name, each.contents) for each in builds_of(before)}
    is_new = any(e.gpus and (e.name, e.contents) not in had for e in builds_of(recipe))
    here = (gpu for gpu in request.target.capabilities if not runs_code_for(gpu, recipe.build_for))
    return replace(recipe, build_for=(*recipe.build_for, *here)) if is_new else recipe


def _steps_for_change(
    plan: Plan, recipe: Recipe, before: Recipe, request: Request, is_default: bool
) -> list[Step]:
    """Only those with work to do. An earlier failure is left to `install`."""
    folders_changed = recipe.added.editable != before.added.editable
    steps = []
    for step in plan.pending:
        if isinstance(step, LenientStep):
            if step.failed_before and not (step.id == "local" and folders_changed):
                continue
            step.strict = not (request.force and step.id == "check") and step.id != "imports"
        if not isinstance(step, ShellStep) or is_default or step.audience == "everyone":
            steps.append(step)
    if all(step.id == "check" for step in steps):
        return []
    # New shells get another stack only once that is proven.
    return sorted(steps, key=lambda step: isinstance(step, ShellStep))
