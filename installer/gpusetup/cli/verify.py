"""`gpusetup verify`: proof by computation."""

from typing import Annotated

import typer

from gpusetup.base import folders, log
from gpusetup.base.activity import waiting
from gpusetup.base.screen import status_line
from gpusetup.base.units import counted
from gpusetup.cli import options, output
from gpusetup.cli.wrapping import labelled
from gpusetup.diagnose.subject import Subject, choose_subject
from gpusetup.diagnose.verify import TIME_LIMIT, Check
from gpusetup.diagnose.verify.proof import is_proven, prove

app = typer.Typer()

_COLOURS = {"passed": "green", "failed": "red", "skipped": "yellow"}


@app.command()
def verify(
    profile: options.ProfileName = None,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="Check this interpreter, ours or not.")
    ] = None,
    on_cpu: Annotated[
        bool, typer.Option("--cpu", help="Check only the framework, on the CPU.")
    ] = False,
    time_limit: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=86400, help="For each check.")
    ] = int(TIME_LIMIT),
    as_json: options.Json = False,
) -> None:
    """Compute on the GPU, and check the results."""
    subject = choose_subject(profile, python)
    output.note(f"Verifying {_name(subject)}")
    checks = []
    with waiting("Running the checks"):
        for check in prove(subject, on_cpu, time_limit):
            checks.append(check)
            if not as_json:
                line = labelled(f"{check.status:9}{check.id:12} ", check.detail)
                styled = output.bold(check.status, _COLOURS[check.status])
                with status_line.hidden():
                    typer.echo(line.replace(check.status, styled, 1))
    printed = "\n".join(f"{each.id}:\n{each.output}" for each in checks if each.output.strip())
    logged = log.path() if printed and log.write(printed) else None
    proven = is_proven(checks)
    data = {
        "stack": subject.stack.name if subject.stack else None,
        "python": subject.python,
        "checks": [
            {"id": each.id, "status": each.status, "detail": each.detail} for each in checks
        ],
        "log": logged,
    }
    lines = ["", _verdict(checks, proven, on_cpu)]
    if any(check.timed_out for check in checks):
        lines.append("A first start that compiles kernels can take longer: raise --time-limit.")
    if logged:
        lines.append(f"`gpusetup explain {folders.tilde(logged)}` reads the full error.")
    output.finish(as_json, data, "\n".join(lines), int(not proven))


def _name(subject: Subject) -> str:
    return subject.stack.name if subject.stack else folders.tilde(subject.python or "the driver")


def _verdict(checks: list[Check], proven: bool, on_cpu: bool) -> str:
    statuses = [check.status for check in checks]
    if failed := statuses.count("failed"):
        headline = output.bold(f"{counted(failed, 'check')} failed.", "red")
        return f"{headline} `gpusetup doctor` looks for the cause."
    if not proven:
        headline = output.bold("Nothing was computed.", "yellow")
        hint = "`gpusetup doctor` says why; --cpu checks a framework with no GPU."
        if checks[0].id == "driver" and checks[0].status == "passed":
            hint = "Every GPU is taken; try again when one is free."
        return headline if on_cpu else f"{headline} {hint}"
    skipped = f", {statuses.count('skipped')} skipped" if "skipped" in statuses else ""
    headline = "It works on the CPU; no GPU was tried:" if on_cpu else "The GPU computes correctly:"
    return f"{output.bold(headline, 'green')} {statuses.count('passed')} passed{skipped}."
