"""`uninstall`."""

from pathlib import Path
from typing import Annotated

import typer

from gpusetup.cli import options, output
from gpusetup.cli.plan_text import plan_as_json, plan_as_text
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
) -> None:
    """Remove exactly what `install` added."""
    if dry_run:
        plan = operation.plan_uninstall(profile, prefix)
        output.finish(as_json, plan_as_json(plan, bool(plan.pending), False), plan_as_text(plan))
    outcome = operation.uninstall(profile, prefix, Terminal(yes, removes=True))
    plan = outcome.plan
    name = plan.stack and plan.stack.name
    head = f"Uninstalled {name}." + " `gpusetup undo` installs it again." * outcome.undoable
    lines = [
        head if plan.pending or not plan.steps else f"{name} is not installed.",
        *outcome.notes,
    ]
    data = plan_as_json(plan, outcome.changed, True) | {"notes": outcome.notes}
    output.finish(as_json, data, output.printable("\n".join(lines)))
