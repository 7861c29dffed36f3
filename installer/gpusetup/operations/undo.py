"""`undo`: reverts the last command that changed something."""

import os
import pwd
from pathlib import Path

from gpusetup.base import files, privilege
from gpusetup.base.activity import activity, waiting
from gpusetup.base.errors import Failure, Refused
from gpusetup.catalog.fit import check_fit
from gpusetup.fetch.sources import Sources
from gpusetup.host.pythons import distributions_in
from gpusetup.host.target import target_for
from gpusetup.install.choosing import Choice
from gpusetup.install.plan import Plan
from gpusetup.install.planner import plan_install
from gpusetup.install.request import Request
from gpusetup.install.shell.step import ShellStep
from gpusetup.install.steps.restore import RestoreStep, backup_folder
from gpusetup.operations.consent import Dialogue
from gpusetup.operations.install import Outcome, carry_out
from gpusetup.records import stacks
from gpusetup.records.system_components import read_components
from gpusetup.transaction import ending
from gpusetup.transaction.current_run import current_run
from gpusetup.transaction.disposal import Disposal
from gpusetup.transaction.history import Run, all_runs
from gpusetup.transaction.journal import journals_in
from gpusetup.transaction.prefix import sharing
from gpusetup.transaction.runner import Runner, locked
from gpusetup.transaction.step import NEEDED, Status, Step, Work


class _Reverted(Step):
    """One step of an earlier run, as the plan shows it. The journal does the work."""

    removes = True

    def __init__(self, id: str, lines: list[str], needs_root: bool) -> None:
        self.id, self._lines, self.needs_root = id, lines, needs_root

    @property
    def summary(self) -> str:
        return f"Undo the step `{self.id}`"

    def details(self) -> list[str]:
        return self._lines

    def inspect(self) -> Status:
        return NEEDED

    def apply(self, work: Work) -> None:
        raise AssertionError("the journal reverts it")


def run_to_undo() -> Run | None:
    act_as_last_runs_user()
    return _last_run()


def plan_undo(sources: Sources) -> Plan:
    run = run_to_undo()
    if run is None:
        return Plan(None, "Nothing to undo.", [])
    plan = _reinstall(run, sources)[0] if _is_uninstall(run) else _reversal(run)
    if other := current_run():
        plan.notes.append(f"Another gpusetup is running ({other}), so this plan may change.")
    return plan


def undo(sources: Sources, dialogue: Dialogue) -> Outcome:
    act_as_last_runs_user()
    with locked(warn=False) as runner:
        if runner.recovered:
            # That was the last run. Going on would undo another that nobody meant.
            plan = Plan(None, "The interrupted run is recovered.", [])
            return Outcome(plan, True, runner.take_notes())
        run = _last_run()
        if run is None:
            return Outcome(plan_undo(sources))
        if run.unfinished and not run.stuck:
            raise runner.failures[run.id]
        if _is_uninstall(run):
            return _undo_uninstall(runner, run, sources, dialogue)
        plan = _reversal(run)
        dialogue.approve(plan)
        with activity(f"Undo the {run.about.get('action', 'run')}"):
            if run.system and not run.stuck:
                runner.root_worker.request("prepare_undo", id=run.id)
            with sharing(run.stack):
                mark = "undoing" if run.committed else None
                notes = runner.finish_run(run.id, run.user, run.system is not None, mark)
        if stacks.default_link().is_symlink() and not stacks.default_link().exists():
            notes += runner.apply([ShellStep(None)], {"action": "use", "undoable": False})
    return Outcome(plan, True, notes)


def act_as_last_runs_user() -> None:
    if _last_run_was_roots():
        privilege.act_as_root()


@waiting("Reading the last run")
def _last_run() -> Run | None:
    runs = [run for run in all_runs() if not run.is_from_elsewhere]
    ended = (run for run in runs if run.stuck or not run.unfinished)
    purges = (run for run in ended if run.stack is None and run.about and privilege.is_admin())
    run = next((run for run in runs if run.is_mine), None) or next(purges, None)
    if run and (problem := run.problem):
        raise _cannot_undo(run, problem)
    if run and run.system and run.stack:
        _require_components_unshared(run, runs)
    if run and not run.unfinished:
        _require_packages_as_left(run)
    return run


def _cannot_undo(run: Run, problem: str) -> Failure:
    cure = "`gpusetup uninstall` still removes the stack. " if run.stack else ""
    return Refused(
        f"Cannot undo {run.title}: {problem}.",
        f"{cure}To forget that run, and keep its backups: gpusetup undo --give-up",
    )


def _is_uninstall(run: Run) -> bool:
    """A finished one, that is."""
    return run.about.get("action") == "uninstall" and not run.unfinished


def _require_components_unshared(run: Run, runs: list[Run]) -> None:
    """Another user's later install may rest on the toolkit that this one brought."""
    later = {str(other.stack) for other in runs if other.id > run.id and other.system}
    for component in read_components():
        if str(run.stack) in component.users and (others := later.intersection(component.users)):
            raise Refused(
                f"Since that install, {min(others)} has begun to use {component.folder} too.",
                "`gpusetup uninstall` removes your stack and leaves what is shared.",
            )


def _require_packages_as_left(run: Run) -> None:
    """Else the files of two versions would end up mixed."""
    if not (site := run.about.get("site_packages")):
        return
    if not os.path.isdir(site):
        raise _cannot_undo(run, f"{site} is gone")
    now = {each.name: each.version for each in distributions_in(Path(site))}
    for name, version in run.about.get("packages", {}).items():
        if now.get(name) != version:
            left = f"at {version}" if version else "out"
            raise _cannot_undo(run, f"it left {name} {left}, which has been changed since")


def _last_run_was_roots() -> bool:
    """Under sudo: whether our caller's last run was one for which we had to become root."""
    user = os.geteuid()
    if user == 0 or not privilege.can_become_root():
        return False
    newest = next((run.id for run in all_runs() if run.is_mine), "")
    os.seteuid(0)
    try:
        as_root = journals_in(Path(pwd.getpwuid(0).pw_dir, ".local/state/gpusetup/journal"))
        return bool(as_root) and as_root[-1].id > newest and as_root[-1].about.get("caller") == user
    finally:
        os.seteuid(user)


@waiting("Reading the last run")
def _reversal(run: Run) -> Plan:
    lines: dict[str, list[str]] = {}
    for half in run.halves:
        for step, change in reversed(half.changes_by_step()):
            lines.setdefault(step, []).append(change.describe_revert())
    as_root = run.system.steps() if run.system else []
    steps: list[Step] = [
        _Reverted(step, [line for line in dict.fromkeys(texts) if line], step in as_root)
        for step, texts in lines.items()
        if step not in ("proof", "imports", "check")
    ]
    return Plan(stacks.read_stack(run.stack) if run.stack else None, f"Undo {run.title}", steps)


@waiting("Reading the last run")
def _reinstall(run: Run, sources: Sources) -> tuple[Plan, Choice, Request]:
    recipe = run.recipe
    assert run.stack and run.user and recipe, "or else the run has a problem"
    choice = Choice(recipe, run.stack, "it was installed so", backup_folder(run.user))
    was_default = run.about.get("default_for", [])
    request = Request(
        target=target_for(),
        sources=sources,
        keep_old=True,
        all_users="everyone" in was_default,
        modify_shell=run.about.get("edited_shell", False),
    )
    as_default = "user" in was_default and files.link_target(stacks.default_link()) is None
    plan = plan_install(choice, request, check_fit(recipe.profile, request.target), as_default)
    plan.headline = f"Undo {run.title}, by installing it again"
    if recipe.scope == "system":
        plan.notes.append("This does not bring back any CUDA that was purged.")
    return plan, choice, request


def _undo_uninstall(runner: Runner, run: Run, sources: Sources, dialogue: Dialogue) -> Outcome:
    assert run.stack and run.user
    with sharing(run.stack):
        plan, choice, request = _reinstall(run, sources)
        dialogue.approve(plan)
        notes = carry_out(runner, plan, choice, request, dialogue)
    with waiting("Tidying up"):
        if choice.backup:
            RestoreStep(run.stack, choice.backup).drop_restored(Disposal(run.user.kept))
        notes += ending.forget(run.user)
    notes += [f"warning: {problem.cause}\n{problem.cure}" for problem in plan.problems]
    return Outcome(plan, True, [*plan.notes, *notes])
