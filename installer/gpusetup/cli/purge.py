"""`gpusetup purge`: removes the system's CUDA and cuDNN, whatever installed them."""

from typing import Annotated

import typer

from gpusetup.base.activity import waiting
from gpusetup.base.units import size_text
from gpusetup.cli import options, output
from gpusetup.cli.terminal import Terminal
from gpusetup.cli.wrapping import fitted, terminal_width
from gpusetup.operations import purge as operation
from gpusetup.purge.selection import selection_from
from gpusetup.purge.step import PurgeStep
from gpusetup.transaction.current_run import current_run

app = typer.Typer()


@app.command()
def purge(
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="VERSION", help="Remove only this CUDA, such as 11.4 or 11."),
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="VERSION", help="Remove all but this CUDA.")
    ] = None,
    driver: Annotated[bool, typer.Option("--driver", help="Remove the driver too.")] = False,
    permanent: Annotated[
        bool, typer.Option("--permanent", help="Keep no backup for `gpusetup undo`.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
    verbose: options.AlwaysVerbose = False,
) -> None:
    """Remove the system's CUDA and cuDNN, and spare the driver."""
    selection = selection_from(only or (), keep or (), driver)

    def show(step: PurgeStep) -> None:
        typer.echo("\n".join(_lines(step)), err=as_json)

    if dry_run:
        outcome = operation.preview_purge(selection, permanent)
    else:
        outcome = operation.purge(selection, permanent, Terminal(yes), show)
    data = _data(outcome.step)
    if not outcome.changed:
        lines = _lines(outcome.step)
        if outcome.interrupted:
            lines.append(
                f"Another gpusetup is running ({other}), which may change this list."
                if (other := current_run())
                else "An interrupted run will be recovered first, which may change this list."
            )
        if outcome.step.needed:
            lines.append("This was a dry run: nothing was changed.")
        lines += map(output.printable, outcome.notes)
        output.finish(as_json, data | {"notes": outcome.notes}, "\n".join(lines))
    size = size_text(outcome.backup_size)
    closing = (
        "Done. There is no backup, so this cannot be undone."
        if permanent
        else f"Done. The backup for `gpusetup undo` takes {size}; `gpusetup clean` frees it."
    )
    data |= {"changed": True, "held": outcome.backup_size, "notes": outcome.notes}
    lines = [fitted(closing, terminal_width()), *map(output.printable, outcome.notes)]
    output.finish(as_json, data, "\n".join(lines))


@waiting("Measuring what would go")
def _data(step: PurgeStep) -> dict[str, object]:
    plan, effects = step.plan, step.effects
    return {
        "changed": False,
        "packages": step.packages,
        "paths": step.paths,
        "not_ours": [{"path": path, "why": why} for path, why in effects.foreign.items()],
        "edited": [edit.path for edit in (*plan.system.edits, *plan.personal_edits)],
        "size": _size(step),
        "holds": [package.name for package in plan.system.packages if package.on_hold],
        "orphans": effects.orphans,
        "kept": [{"what": what, "why": why} for what, why in plan.kept.items()],
        "processes": effects.processes if step.needed else [],
        "broken_stacks": plan.broken_stacks,
        "rpm_command": plan.command_for_user,
        "reboot": plan.takes_driver,
    }


@waiting("Measuring what would go")
def _lines(step: PurgeStep) -> list[str]:
    from gpusetup.purge.listing import listing

    lines = map(output.printable, listing(step.plan, step.effects))
    closing = f"{step.summary}: {size_text(_size(step))}." if step.needed else "Nothing to purge."
    return [*(line if line.startswith(" ") else output.bold(line) for line in lines), closing]


def _size(step: PurgeStep) -> int:
    packages = sum(package.size for package in step.plan.system.packages if package.present)
    return packages + sum(step.effects.sizes.values())
