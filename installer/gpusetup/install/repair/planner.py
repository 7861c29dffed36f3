"""From `doctor`'s findings to a plan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from gpusetup.base import folders, log
from gpusetup.base.activity import waiting
from gpusetup.base.units import counted
from gpusetup.diagnose.doctor import Finding, Report
from gpusetup.diagnose.doctor.finding import Remedy, why_not_changed
from gpusetup.host.pythons import Interpreter
from gpusetup.install.plan import Plan
from gpusetup.install.repair.cuda_step import PreloadStep, SupplyStep, profile_of
from gpusetup.install.repair.packages_step import RepairPackagesStep
from gpusetup.install.repair.proof import RepairProofStep
from gpusetup.install.repair.solving import NoRepair, PackageChanges, fewest_changes
from gpusetup.install.repair.startup_step import DeadEntriesStep
from gpusetup.transaction.step import Step


@dataclass
class RepairPlan:
    plan: Plan
    cured: list[Finding]
    versions: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    proof: RepairProofStep | None = None


@waiting("Planning the repair")
def plan_repair(report: Report, look_again: Callable[[], Report]) -> RepairPlan:
    python = report.facts.python
    cured = [each for each in report.findings if each.remedy and not each.remedy.repair_stack]
    planned = RepairPlan(Plan(None, "", []), cured)
    if (
        python
        and (reason := why_not_changed(python))
        and any(e.package and e.is_problem for e in report.findings)
    ):
        planned.plan.notes.append(reason)
    if python and any(each.package for each in cured):
        _plan_environment(planned, report, python, look_again)
    if any(each.remedy and each.remedy.edit_startup_files for each in cured):
        planned.plan.steps.insert(0, DeadEntriesStep())
    where = f" in {folders.tilde(python.prefix)}" if python and planned.proof else ""
    planned.plan.headline = f"Repair {counted(len(planned.cured), 'finding')}{where}."
    return planned


def _plan_environment(
    planned: RepairPlan, report: Report, python: Interpreter, look_again: Callable[[], Report]
) -> None:
    changes = _solve(planned, report)
    packages = RepairPackagesStep(python, changes)
    cured = [each for each in planned.cured if each.package]
    steps: list[Step] = [packages] if packages.needed else []
    steps += _supply_steps(cured, report, python)
    if any(each.remedy and each.remedy.preload for each in cured):
        steps.append(PreloadStep(python, lambda: look_again().facts))
    if steps:
        planned.proof = RepairProofStep(report, cured, packages.names, look_again)
        planned.plan.steps += [*steps, planned.proof]
        planned.versions = packages.versions()
    else:
        planned.cured = [each for each in planned.cured if not each.package]


@waiting("Looking for the fewest changes")
def _solve(planned: RepairPlan, report: Report) -> PackageChanges:
    """Where not all remedies can be had together, the worst findings go first."""
    remedies = (each.remedy for each in planned.cured if each.remedy)
    wanted = list(dict.fromkeys(e for e in remedies if e.needs or e.reinstall or e.remove))
    if not wanted:
        return PackageChanges()
    taken: list[Remedy] = []
    changes = PackageChanges()
    for attempt in (wanted, *([each] for each in wanted if len(wanted) > 1)):
        try:
            changes = fewest_changes(report.facts, [*taken, *attempt])
        except NoRepair as failure:
            log.write(failure.message)
            continue
        taken += attempt
        if attempt is wanted:
            break
    for each in [each for each in planned.cured if each.remedy in wanted]:
        if each.remedy not in taken:
            planned.cured.remove(each)
            planned.plan.notes.append(
                f"No wheels cure the {each.id} of {each.package} and suit the other packages. "
                f"{folders.tilde(log.path())} has the reason."
            )
    return changes


def _supply_steps(cured: list[Finding], report: Report, python: Interpreter) -> Iterator[Step]:
    for build in (each.build for each in report.facts.frameworks):
        own = (each.remedy for each in cured if each.remedy and each.package == build.package)
        parts = sorted({part for remedy in own for part in remedy.conda_parts}, reverse=True)
        if parts and (profile := profile_of(build)):
            yield from (SupplyStep(python, profile, part) for part in parts)
