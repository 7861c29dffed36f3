"""`plan` and `install`: one plan, shown by both and carried out by the second."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.base import files, folders, privilege
from gpusetup.base.errors import ELSEWHERE_HINT, Refused
from gpusetup.catalog.fit import Fit
from gpusetup.host import system
from gpusetup.install.architecture import require_no_other_in, require_this_machine
from gpusetup.install.choosing import Choice, choose, choose_to_install, resolved
from gpusetup.install.fitness import fit_notes, require_fit
from gpusetup.install.plan import Plan
from gpusetup.install.planner import plan_install
from gpusetup.install.request import Request
from gpusetup.model.target import Target
from gpusetup.operations.consent import Dialogue
from gpusetup.records.stacks import own_folder
from gpusetup.transaction import space
from gpusetup.transaction.current_run import current_run
from gpusetup.transaction.interrupted import has_interrupted_run
from gpusetup.transaction.prefix import sharing
from gpusetup.transaction.run_info import RunInfo

if TYPE_CHECKING:
    from gpusetup.diagnose.verify import Check
    from gpusetup.transaction.runner import Runner


@dataclass
class Outcome:
    plan: Plan
    changed: bool = False
    notes: list[str] = field(default_factory=list)
    gpu_checks: "list[Check] | None" = None  # None where there was no GPU to check
    undoable: bool = True


def make_plan(request: Request, resolve: bool = False) -> Plan:
    """With `resolve` it uses the network, as `install` does before it asks."""
    choice = choose_to_install(request) if resolve else choose(request)
    fit = require_fit(choice.recipe.profile, request)
    if resolve:
        plan = _plan(choice := _resolved_for_plan(choice, request.sources.offline), request, fit)
        plan.learn_sizes()
    else:
        plan = _plan(choice, request, fit)
    if (here := system.architecture()) == request.target.architecture:
        require_no_other_in(choice.folder)
    else:
        plan.notes.append(f"This machine is {here}: install it there, or `bundle` or `export` it.")
    plan.notes += _about_other_runs()
    if lack := space.lack_of_room(plan.costs.room):
        plan.notes.append(f"warning: {lack} {ELSEWHERE_HINT}")
    return plan


def _about_other_runs() -> list[str]:
    if other := current_run():
        return [f"Another gpusetup is running ({other}), so this plan may change."]
    if has_interrupted_run():
        return ["An earlier run has not ended. `install` recovers it first."]
    return []


def _resolved_for_plan(choice: Choice, offline: bool) -> Choice:
    """Keeps what resolving has to tell for the plan, in place of saying it now."""
    from gpusetup.catalog.remarks import collected_remarks

    with collected_remarks() as remarks:
        choice = resolved(choice, offline)
    return replace(choice, remarks=tuple(remarks))


def approve_with_room(plan: Plan, dialogue: Dialogue) -> None:
    """Nobody is asked about what cannot fit."""
    if lack := space.lack_of_room(plan.costs.room):
        raise Refused(lack, ELSEWHERE_HINT)
    dialogue.approve(plan)


def install(request: Request, dialogue: Dialogue) -> Outcome:
    require_this_machine(request.target)
    choice = choose_to_install(request)
    require_no_other_in(choice.folder)
    fit = require_fit(choice.recipe.profile, request)
    plan = _plan(choice, request, fit)
    if not plan.pending and not has_interrupted_run():
        return Outcome(plan, notes=plan.notes)
    from gpusetup.transaction.runner import locked

    if (request.all_users or not files.is_writable(choice.folder)) and os.geteuid() != 0:
        become_root(request, choice.folder)
        if not request.all_users:
            request = replace(request, modify_shell=False)  # it would be root's own shell
    with locked() as runner, sharing(choice.folder):
        # Another run may have ended, or been recovered, before we got the lock.
        choice = choose(request)
        plan = _plan(choice, request, fit)
        if not plan.pending:
            return Outcome(plan, runner.recovered, [*plan.notes, *runner.take_notes()])
        if not choice.recipe.is_locked:
            choice = _resolved_for_plan(choice, request.sources.offline)
            plan = _plan(choice, request, fit)
        plan.learn_sizes()
        approve_with_room(plan, dialogue)
        notes = carry_out(runner, plan, choice, request, dialogue)
    changed = not (_only_imports(plan) and plan.problems)
    return Outcome(plan, changed, notes, check_gpu(plan, request, fit))


def carry_out(
    runner: "Runner",
    plan: Plan,
    choice: Choice,
    request: Request,
    dialogue: Dialogue,
    action: str = "install",
) -> list[str]:
    from gpusetup.projects.logins import sources_for

    profile = choice.recipe.whole_profile
    require_this_machine(Target(architecture=profile.architecture))  # `undo` has a stored recipe
    require_no_other_in(choice.folder)
    sources = sources_for(profile, choice.recipe.lock, request.sources)
    about: RunInfo = {
        "action": action,
        "stack": str(choice.folder),
        "caller": privilege.caller(),
    }
    if _only_imports(plan):
        about["undoable"] = False  # so that `undo` still means the install before it
    return runner.apply(plan.working_order, about, sources, dialogue.confirm)


def _only_imports(plan: Plan) -> bool:
    return [step.id for step in plan.pending] == ["imports"]


def _plan(choice: Choice, request: Request, fit: Fit) -> Plan:
    plan = plan_install(choice, request, fit)
    plan.through_sudo = request.all_users or not files.is_writable(choice.folder)
    if plan.pending:
        plan.notes += fit_notes(fit, choice.recipe.profile)
    if choice.folder.parent != own_folder():
        closed = (p for p in choice.folder.parents if p.exists() and not p.stat().st_mode & 0o011)
        plan.notes += [f"warning: other users cannot enter {folders.tilde(p)}." for p in closed]
    return plan


def become_root(request: Request, folder: Path) -> None:
    if not request.all_users and (folder.parent == own_folder() or not privilege.is_admin()):
        raise Refused(
            f"You may not write to {files.nearest_existing(folder)}.",
            "Choose a folder of your own with --prefix, or ask an administrator.",
        )
    privilege.become_root("--all-users" if request.all_users else f"Writing to {folder}")


def check_gpu(plan: Plan, request: Request, fit: Fit) -> "list[Check] | None":
    stack = plan.stack
    assert stack is not None
    rebuilt = any(step.id == "proof" for step in plan.pending)
    if (
        not (rebuilt and stack.versions["cuda"] and request.target.gpu_names)
        or request.other_machine
    ):
        return None
    import tempfile

    from gpusetup.base.activity import activity
    from gpusetup.diagnose.verify import gpu_checks
    from gpusetup.host.driver import driver_variables
    from gpusetup.install.steps.proof import clean_environment

    with activity("Computing on the GPU") as work, tempfile.TemporaryDirectory() as scratch:
        environment = clean_environment(Path(scratch)) | driver_variables(os.environ)
        if fit.needs_jit:  # so that this long compilation also serves the user's first run
            environment["CUDA_CACHE_PATH"] = str(folders.home() / ".nv/ComputeCache")
        time_limit = 3600 if fit.needs_jit else 300
        checks = gpu_checks(stack.python, stack.framework, environment, time_limit, fit.unfit)
        work.has_failed = any(check.status == "failed" for check in checks)
    return checks
