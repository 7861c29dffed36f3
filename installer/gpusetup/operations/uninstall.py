"""`uninstall`: removes what `install` added, and keeps what `undo` needs to add it again."""

import os
from pathlib import Path

from gpusetup.base import files, folders, privilege
from gpusetup.base.activity import waiting
from gpusetup.base.errors import Refused
from gpusetup.base.units import listed
from gpusetup.catalog import names
from gpusetup.catalog.stack_names import stack_name
from gpusetup.host.processes import processes_using
from gpusetup.install.cuda.nvidia.components import LeaveComponentStep
from gpusetup.install.plan import Plan
from gpusetup.install.planner import contents_of
from gpusetup.install.shell.step import ShellStep
from gpusetup.install.steps.removal import RemoveStackStep
from gpusetup.operations.consent import Dialogue
from gpusetup.operations.install import Outcome
from gpusetup.records import stacks
from gpusetup.records.recipe import RECIPE, read_recipe
from gpusetup.records.stacks import Stack
from gpusetup.records.system_components import components_used_by
from gpusetup.transaction.forgetting import installs_of
from gpusetup.transaction.full_disk import make_room
from gpusetup.transaction.interrupted import has_interrupted_run
from gpusetup.transaction.prefix import sharing
from gpusetup.transaction.run_info import RunInfo
from gpusetup.transaction.runner import Runner, locked
from gpusetup.transaction.step import Step
from gpusetup.transaction.stored_journal import SYSTEM_JOURNALS


@waiting("Looking at the stack")
def plan_uninstall(text: str | None, prefix: Path | None) -> Plan:
    stack = _stack_named(text, prefix)
    steps: list[Step] = []
    notes = []
    everyones = files.link_target(stacks.everyones_default_link()) == str(stack.folder)
    for everyone, is_default in (
        (False, stacks.default_folder() == stack.folder),
        (True, everyones),
    ):
        if is_default:
            steps.append(shell := ShellStep(None, everyone=everyone))
            notes += shell.warnings
    # cuDNN, which may lie in the toolkit, sorts before it.
    leaving = [
        LeaveComponentStep(component, name, permanent=True)
        for name in _names_of(stack.folder)
        for component in components_used_by(name)
    ]
    steps += [*leaving, RemoveStackStep(stack.folder)]
    if any("purge" in run.steps() for run in installs_of(stack.folder, SYSTEM_JOURNALS)):
        notes.append("The CUDA that its install purged does not come back by this.")
    if stack.folder.exists() and not read_recipe(stack.folder):
        recipe = folders.tilde(stack.folder / RECIPE)
        notes.append(f"{recipe} is missing or damaged, so `undo` cannot install it again.")
    going = {os.path.realpath(p) for p in (stack.folder, *(p for s in leaving for p in s.going))}
    inside = tuple(f"{path}/" for path in going)
    if running := processes_using(lambda path: path in going or path.startswith(inside)):
        notes.append(f"warning: in use by {listed(running)}, which may fail without it.")
    return Plan(
        stack, f"Uninstall {stack.name}: {contents_of(stack) or 'what is left'}", steps, notes
    )


def uninstall(text: str | None, prefix: Path | None, dialogue: Dialogue) -> Outcome:
    if outcome := _finish_interrupted(text):
        return outcome
    folder = _stack_named(text, prefix).folder
    if (folder.exists() or folder in stacks.registered_folders()) and not files.is_writable(folder):
        if not privilege.is_admin():
            raise Refused(f"{folder} is not yours to remove.", "Ask an administrator.")
        # Root has no default of ours, and finds the stack by its folder.
        privilege.become_root(f"Removing {folder}")
        text, prefix = folder.name, folder.parent
        if outcome := _finish_interrupted(text):
            return outcome
    with locked() as runner, sharing(folder):
        plan = plan_uninstall(text, prefix)
        if not plan.pending:
            return Outcome(plan, runner.recovered, runner.take_notes())
        dialogue.approve(plan)
        recipe = read_recipe(folder)
        shells = [step for step in plan.steps if isinstance(step, ShellStep)]
        about: RunInfo = {
            "action": "uninstall",
            "stack": str(folder),
            "caller": privilege.caller(),
            "recipe": recipe.to_json() if recipe else None,
            "default_for": [shell.audience for shell in shells],
            "edited_shell": any(shell.edits_files for shell in shells),
            "undoable": recipe is not None,
        }
        notes = _make_room(runner, plan, folder) + runner.apply(plan.steps, about)
    return Outcome(plan, True, [*plan.notes, *notes], undoable=recipe is not None)


def _finish_interrupted(text: str | None) -> Outcome | None:
    """Until that is recovered, its stack cannot be found. Afterwards, the default is another."""
    if not has_interrupted_run():
        return None
    with locked(warn=False) as runner:
        for about in (run for run in runner.recovered_runs if run.get("action") == "uninstall"):
            folder = Path(about.get("stack") or "/")
            was_meant = stack_name(text) == folder.name if text else about.get("default_for")
            if was_meant and not folder.exists():
                plan = Plan(_remains_in(folder), "The interrupted uninstall is finished.", [])
                return Outcome(plan, True, runner.take_notes(), undoable=about["undoable"])
    return None


@waiting("Preparing")
def _make_room(runner: Runner, plan: Plan, folder: Path) -> list[str]:
    was_full = make_room(folders.state(), [folder / tree for tree in stacks.TREES])
    if any(step.needs_root for step in plan.pending):
        for name in _names_of(folder):
            runner.root_worker.request("make_room", stack=str(name))
    return ["The cache has copies of its files: `gpusetup clean --cache` frees those."] * was_full


def _names_of(folder: Path) -> list[Path]:
    """Those by which root's records may know a stack."""
    return [folder, *filter(None, [stacks.moved_from(folder)])]


def _stack_named(text: str | None, prefix: Path | None) -> Stack:
    """Also one that is not installed, or has lost its record: parts of it may be left."""
    if prefix is None and (folder := stacks.damaged_stack(text)):
        return _remains_in(folder)
    if text is None:
        return stacks.require_stack(None)
    if prefix is None and (stack := stacks.find_stack(text)):
        return stack
    name = stack_name(text)
    folder = (Path(os.path.realpath(prefix)) if prefix else stacks.own_folder()) / name
    if stack := stacks.read_stack(folder):
        return stack
    registered = [each for each in stacks.registered_folders() if each.name == name]
    if registered and not (prefix or folder.exists()):
        folder = registered[0]
    has_remains = folder in registered or bool(components_used_by(folder))
    has_remains = has_remains or (prefix is None and folder.exists())
    if not has_remains and not (names.is_reserved(name) or os.path.isfile(text)):
        return stacks.require_stack(text)
    if prefix and folder.exists() and not has_remains:
        raise Refused(f"{folder} is not a stack, so it stays.")
    return _remains_in(folder)


def _remains_in(folder: Path) -> Stack:
    scope = "system" if components_used_by(folder) else "user"
    return Stack(folder.name, folder, scope, dict.fromkeys(stacks.PARTS))
