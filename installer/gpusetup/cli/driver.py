"""`gpusetup driver install`: the distribution's packaged NVIDIA driver."""

import re
from typing import Annotated, Any

import typer

from gpusetup.base.activity import waiting
from gpusetup.cli import options, output

app = typer.Typer()
commands = typer.Typer(help="Install the distribution's NVIDIA driver.", rich_markup_mode=None)
app.add_typer(commands, name="driver")


def _branch(text: str) -> str:
    if not re.fullmatch(r"[1-9][0-9]{2}|newest", text):
        raise typer.BadParameter(f"{text!r} is no branch, which is three digits, such as 580.")
    return text


@commands.command()
def install(
    gpu: options.Gpu = None,
    branch: Annotated[
        str | None,
        typer.Option(
            "--branch",
            metavar="N|newest",
            parser=_branch,
            help="Install this branch, such as 580, or the newest that fits, in place of another.",
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Go on although Secure Boot will need a key enrolled.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
    verbose: options.AlwaysVerbose = False,
) -> None:
    """Install the driver that fits the GPU, with kernel headers. It never reboots."""
    from gpusetup.cli.terminal import Terminal
    from gpusetup.driver.dnf_commands import LeftToUser
    from gpusetup.driver.step import DriverStep
    from gpusetup.host.target import target_for
    from gpusetup.operations.driver import set_up_driver

    @waiting("Looking for the driver's packages")
    def plan(step: DriverStep) -> str:
        return "\n".join([output.bold(step.summary), *(f"  {line}" for line in step.details())])

    number = int(branch) if branch and branch.isdigit() else None
    step, notes = DriverStep(target_for(gpu), force, number, newest=branch == "newest"), None
    try:
        if not dry_run:
            notes = set_up_driver(step, Terminal(yes), lambda s: typer.echo(plan(s), err=as_json))
        with waiting("Looking for the driver's packages"):
            needed = step.needed
    except LeftToUser as refusal:
        if not as_json:
            raise
        said = {"error": refusal.message, "hint": refusal.hint, "commands": refusal.commands}
        output.finish(as_json, said, "", refusal.status)
    data: dict[str, object] = {"changed": False, "packages": [], "removed": [], "version": None}
    data |= {"signed": None, "reboot": False, "notes": []}
    if not needed:
        output.finish(as_json, data | {"notes": [step.present]}, f"{step.present} Nothing to do.")
    if notes is None:
        if step.packages:
            data |= _reported(vars(step.packages))
        text = f"{plan(step)}\nThis was a dry run: nothing was changed."
        output.finish(as_json, data | {"notes": step.details()}, text)
    data |= {"changed": True, "reboot": True, "notes": notes}
    output.finish(as_json, data | _reported(step.installed), "\n".join(["Done.", *notes]))


def _reported(chosen: dict[str, Any]) -> dict[str, Any]:
    same = {key: chosen[key] for key in ("removed", "version", "signed")}
    return {"packages": chosen["names"], **same}
