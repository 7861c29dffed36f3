"""`gpusetup doctor`: the machine and one Python environment on one screen."""

from typing import Annotated

import typer

from gpusetup.base.errors import BadInput
from gpusetup.cli import options, output
from gpusetup.cli.doctor_text import screen
from gpusetup.diagnose.doctor import examine
from gpusetup.diagnose.subject import choose_subject
from gpusetup.host.target import target_for

app = typer.Typer()


@app.command()
def doctor(
    profile: options.ProfileName = None,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="Look at this interpreter, ours or not.")
    ] = None,
    always_import: Annotated[
        bool, typer.Option("--import", help="Also import frameworks and compiled packages.")
    ] = False,
    as_json: options.Json = False,
    gpu: options.Gpu = None,
    driver_version: options.DriverVersion = None,
    fix: Annotated[
        bool, typer.Option("--fix", help="Repair the environment in place. It asks first.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="With --fix: show the plan, and stop.")
    ] = False,
    yes: options.Yes = False,
    verbose: options.AlwaysVerbose = False,
) -> None:
    """Show GPU, driver, CUDA and frameworks, and what does not fit."""
    described = gpu is not None or driver_version is not None
    target = target_for(gpu, driver_version) if described else None
    if (dry_run or yes) and not fix:
        raise BadInput(f"{'--dry-run' if dry_run else '--yes'} goes with --fix.", "Add --fix.")
    subject = choose_subject(profile, python)
    if fix:
        from gpusetup.cli.repair import run_repair

        run_repair(subject, always_import, target, dry_run, yes, as_json)
    report = examine(subject, always_import, target)
    output.finish(as_json, report.to_json(), "\n".join(screen(report)), int(not report.healthy))
