"""`uninstall`."""

from pathlib import Path
from typing import Annotated

import typer

from gpusetup.cli import options, output
from gpusetup.cli.plan_text import finish_with_plan, plan_as_json
from gpusetup.cli.terminal import Terminal
from gpusetup.operations import uninstall as operation

app = typer.Typer()


@app.command()
def uninstall(
    profile: options.ProfileName = None,
    prefix: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The --prefix it was installed with.")
    ] = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Remove exactly what `install` added."""
    if dry_run:
        finish_with_plan(operation.plan_uninstall(profile, prefix), as_json, verbose)
    outcome = operation.uninstall(profile, prefix, Terminal(yes, removes=True, verbose=verbose))
    plan = outcome.plan
    name = plan.stack and plan.stack.name
    head = f"Uninstalled {name}." + " `gpusetup undo` installs it again." * outcome.undoable
    lines = [
        head if plan.pending or not plan.steps else f"{name} is not installed.",
        *outcome.notes,
    ]
    data = plan_as_json(plan, outcome.changed, True) | {"notes": outcome.notes}
    output.finish(as_json, data, output.printable("\n".join(lines)))
