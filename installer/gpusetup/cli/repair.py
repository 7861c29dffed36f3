"""`gpusetup doctor --fix`: what was repaired, and what is left for the user."""

from collections.abc import Iterator
from typing import NoReturn

from gpusetup.base.units import counted
from gpusetup.cli import output
from gpusetup.cli.doctor_text import finding_lines, summary
from gpusetup.cli.plan_text import plan_as_json, plan_as_text
from gpusetup.cli.terminal import Terminal
from gpusetup.diagnose.doctor import Finding
from gpusetup.diagnose.subject import Subject
from gpusetup.model.target import Target
from gpusetup.operations.repair import Repair, preview_repair, repair


def run_repair(
    subject: Subject,
    always_import: bool,
    target: Target | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> NoReturn:
    if dry_run:
        result = preview_repair(subject, always_import, target)
    else:
        result = repair(subject, always_import, target, Terminal(yes, verbose=True))
    planned, checks = result.planned, result.gpu_checks or []
    to_be_cured = planned.cured if dry_run else []
    left = [e for e in result.report.findings if e.is_problem and e not in to_be_cured]
    failed = [check for check in checks if check.status == "failed"]
    data = result.report.to_json() | {
        "changed": result.changed,
        "dry_run": dry_run,
        "steps": plan_as_json(planned.plan, result.changed, not dry_run)["steps"],
        "packages": [
            {"name": name, "before": before, "after": after}
            for name, (before, after) in planned.versions.items()
        ],
        "fixed": [each.to_json() for each in planned.cured],
        "checks": [{"id": c.id, "status": c.status, "detail": c.detail} for c in checks],
        "notes": result.notes,
    }
    text = "\n".join(_lines(result, left, dry_run))
    output.finish(as_json, data, text, int(not result.report.healthy or bool(failed)))


def _lines(result: Repair, left: list[Finding], dry_run: bool) -> Iterator[str]:
    planned = result.planned
    if dry_run and planned.plan.pending:
        yield from (
            plan_as_text(planned.plan, verbose=True),
            "This was a dry run: nothing was changed.",
        )
    else:
        yield _headline(result)
        yield from map(output.printable, [*result.notes, *_on_the_gpu(result)])
    if left:
        yield from ("", output.bold("Left for you:"))
    for finding in left:
        yield from ("", *finding_lines(finding))
    if not planned.plan.pending and not left:
        yield summary(result.report)


def _headline(result: Repair) -> str:
    if not result.planned.plan.pending:
        return "Nothing to repair." if result.report.healthy else "Nothing that --fix can repair."
    repaired = output.bold(f"Repaired {counted(len(result.planned.cured), 'finding')}.", "green")
    return f"{repaired} `gpusetup undo` takes that back, until `clean`."


def _on_the_gpu(result: Repair) -> Iterator[str]:
    if result.gpu_checks is None:
        if result.planned.proof:
            yield "Nothing ran on a GPU; `gpusetup verify` does that where there is one."
        return
    unproven = [check for check in result.gpu_checks if check.status != "passed"]
    yield from (f"On the GPU, `{check.id}` {check.status}: {check.detail}" for check in unproven)
    if not unproven:
        yield "It computes on the GPU."
