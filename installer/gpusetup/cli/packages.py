"""`add`, `remove` and `upgrade`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from gpusetup.cli import options, output
from gpusetup.cli.groups import with_option_groups

if TYPE_CHECKING:
    from gpusetup.install.adding.changes import Changing, NewRecipe

app = typer.Typer()

Installed = Annotated[
    str | None,
    typer.Option(
        "--profile",
        "-p",
        metavar="NAME",
        help="The stack; by default this project's, else the default one.",
        autocompletion=options.stack_names,
    ),
]


@dataclass(frozen=True)
class ChangeOptions:
    profile: Installed = None
    offline: options.Offline = False
    verbose: options.Verbose = False
    dry_run: options.DryRun = False
    yes: options.Yes = False
    as_json: options.Json = False


@dataclass(frozen=True)
class BuildOptions:
    gpu: options.Gpu = None
    driver_version: options.DriverVersion = None
    force: Annotated[
        bool, typer.Option("--force", help="Keep a package that does not import or fit the GPU.")
    ] = False
    mirror: options.Mirror = None
    source: options.From = None


@app.command()
@with_option_groups
def add(
    common: ChangeOptions,
    building: BuildOptions,
    packages: Annotated[
        list[str] | None,
        typer.Argument(metavar="PACKAGE...", help="As pip takes them; also ./FOLDER or git+URL."),
    ] = None,
    editable: Annotated[
        list[str] | None,
        typer.Option("--editable", "-e", metavar="DIR", help="A folder that you go on editing."),
    ] = None,
    lists: Annotated[
        list[Path] | None,
        typer.Option("--requirements", "-r", metavar="FILE", help="All that a file lists."),
    ] = None,
) -> None:
    """Add packages to a stack. Builds what has no wheel."""
    from gpusetup.install.adding.typed import read_typed

    typed = read_typed(packages or (), editable or (), lists or ())
    _run("add", lambda stack: stack.add(typed), common, building)


@app.command()
@with_option_groups
def remove(
    common: ChangeOptions,
    packages: Annotated[list[str], typer.Argument(metavar="PACKAGE...")],
) -> None:
    """Remove packages from a stack, with what only they needed."""
    _run("remove", lambda stack: stack.remove(packages), common, BuildOptions())


@app.command()
@with_option_groups
def upgrade(
    common: ChangeOptions,
    building: BuildOptions,
    packages: Annotated[
        list[str] | None, typer.Argument(metavar="[PACKAGE]...", help="Only these.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="Carry them to a new stack of this profile. The old one stays.",
            autocompletion=options.profile_names,
        ),
    ] = None,
) -> None:
    """Take a stack's added packages to the newest that fit."""
    from gpusetup.install.adding.upgrading import carried_to, upgraded

    if to is None:
        _run("upgrade", lambda stack: upgraded(stack, packages or ()), common, building)
    if packages:
        raise typer.BadParameter("--to carries every added package, so it takes no names.")
    _run("upgrade", lambda stack: carried_to(stack, to), common, building)


def _run(
    action: str,
    new_recipe: "Callable[[Changing], NewRecipe]",
    common: ChangeOptions,
    building: BuildOptions,
) -> NoReturn:
    from gpusetup.cli.package_text import change_as_json, report_change
    from gpusetup.cli.plan_text import plan_as_text
    from gpusetup.cli.terminal import Terminal
    from gpusetup.host.target import target_for
    from gpusetup.install.request import Request
    from gpusetup.operations.packages import PackageCommand, change_packages, plan_change

    request = Request(
        target=target_for(building.gpu, building.driver_version),
        sources=options.sources_of(building.mirror, building.source, common.offline),
        profile=common.profile,
        force=building.force,
        other_machine=building.gpu is not None,
    )
    command, started = PackageCommand(action, request, new_recipe), time.monotonic()
    if common.dry_run:
        planned = plan_change(command)
        data = change_as_json(planned, bool(planned.plan.pending), done=False)
        nothing = "" if planned.plan.pending else "\nNothing to do."
        output.finish(common.as_json, data, plan_as_text(planned.plan, common.verbose) + nothing)
    terminal = Terminal(common.yes, removes=action == "remove", verbose=common.verbose)
    planned, outcome = change_packages(command, terminal)
    report_change(planned, outcome, time.monotonic() - started, common.as_json)
