"""`doctor --fix`: repairs what `doctor` finds, in the environment where it is."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpusetup.base import privilege
from gpusetup.base.activity import activity
from gpusetup.diagnose.doctor import Finding, Report, examine
from gpusetup.diagnose.subject import Subject
from gpusetup.fetch.sources import Sources
from gpusetup.host import symbols
from gpusetup.host.target import target_for
from gpusetup.install.plan import Plan
from gpusetup.install.repair.planner import RepairPlan, plan_repair
from gpusetup.install.repair.solving import index_for
from gpusetup.install.request import Request
from gpusetup.install.shell.step import has_block
from gpusetup.model.target import Target
from gpusetup.operations import install
from gpusetup.operations.consent import Dialogue
from gpusetup.purge.dead_entries import is_dead_entry
from gpusetup.records.stacks import Stack
from gpusetup.transaction.run_info import RunInfo
from gpusetup.transaction.runner import locked

if TYPE_CHECKING:
    from gpusetup.diagnose.verify import Check

_GPU_TIME_LIMIT = 3600  # a framework may first compile its kernels for this GPU


@dataclass
class Repair:
    planned: RepairPlan
    report: Report  # of the machine as it is now
    changed: bool = False
    notes: list[str] = field(default_factory=list)
    gpu_checks: "list[Check] | None" = None  # None where there was no GPU to check


def preview_repair(subject: Subject, always_import: bool, target: Target | None) -> Repair:
    look = _looking_at(subject, always_import, target)
    report = look()
    if stack := _damaged_stack(report):
        return Repair(_of_stack(install.make_plan(_request(stack, target)), report), report)
    planned = plan_repair(report, look)
    return Repair(planned, report, notes=planned.plan.notes)


def repair(
    subject: Subject, always_import: bool, target: Target | None, dialogue: Dialogue
) -> Repair:
    look = _looking_at(subject, always_import, target)
    if stack := _damaged_stack(first := look()):
        outcome = install.install(_request(stack, target), dialogue)
        planned = _of_stack(outcome.plan, first)
        return Repair(planned, look(), outcome.changed, outcome.notes, outcome.gpu_checks)
    with locked() as runner:
        report = look() if runner.recovered else first
        planned = plan_repair(report, _looking_at(subject, False, target))
        if not planned.plan.pending:
            return Repair(planned, report, runner.recovered, planned.plan.notes)
        dialogue.approve(planned.plan)
        python = report.facts.python
        sources = Sources(
            python=python.version if python else None, first_index=index_for(report.facts)
        )
        about: RunInfo = {"action": "repair", "caller": privilege.caller()}
        notes = runner.apply(planned.plan.steps, about, sources, dialogue.confirm)
    edited = any(step.id == "shell" for step in planned.plan.steps)
    after = _looking_at(subject, always_import, target, as_in_new_shell=edited)()
    if planned.proof and not always_import:
        reported = {each.package for each in after.findings if each.is_problem}
        after.findings[:0] = [e for e in planned.proof.still_broken if e.package not in reported]
    checks = _check_gpu(after) if planned.proof and not target else None
    return Repair(planned, after, True, [*planned.plan.notes, *notes], checks)


def _looking_at(
    subject: Subject, always_import: bool, target: Target | None, as_in_new_shell: bool = False
) -> Callable[[], Report]:
    environment = dict(os.environ)
    for name in ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH") if as_in_new_shell else ():
        kept = [each for each in environment.pop(name, "").split(":") if not is_dead_entry(each)]
        environment |= {name: ":".join(kept)} if any(kept) else {}

    def look() -> Report:
        symbols.forget_readings()
        return examine(subject, always_import, target, environment)

    return look


def _damaged_stack(report: Report) -> Stack | None:
    """`install` repairs that, from the stack's lock."""
    is_damaged = any(each.remedy and each.remedy.repair_stack for each in report.findings)
    return report.facts.stack if is_damaged else None


def _request(stack: Stack, target: Target | None) -> Request:
    return Request(
        target=target or target_for(),
        profile=stack.name,
        scope=stack.scope,
        modify_shell=has_block(),
        keep_old=True,
        other_machine=target is not None,
    )


def _of_stack(plan: Plan, report: Report) -> RepairPlan:
    cured: list[Finding] = [e for e in report.findings if e.remedy and e.remedy.repair_stack]
    return RepairPlan(plan, cured if plan.pending else [])


def _check_gpu(report: Report) -> "list[Check] | None":
    facts = report.facts
    if not (facts.gpus and facts.python and facts.cuda_build and report.healthy):
        return None
    from gpusetup.diagnose.verify import gpu_checks

    with activity("Compute on the GPU") as shown:
        checks = gpu_checks(
            facts.python.path, facts.cuda_build.name, facts.environment, _GPU_TIME_LIMIT
        )
        shown.has_failed = any(check.status == "failed" for check in checks)
    return checks
