"""`undo` and `clean`."""

from typing import Annotated

import typer

from gpusetup.base import folders
from gpusetup.base.units import listed, size_text
from gpusetup.cli import options, output
from gpusetup.cli.groups import SourceOptions, with_option_groups
from gpusetup.cli.plan_text import finish_with_plan, plan_as_json
from gpusetup.cli.terminal import Terminal
from gpusetup.operations import clean as cleaning
from gpusetup.operations import give_up as giving_up
from gpusetup.operations import undo as operation

app = typer.Typer()


@app.command()
@with_option_groups
def undo(
    origin: SourceOptions,
    give_up: Annotated[
        bool,
        typer.Option(
            "--give-up", help="Forget runs that cannot be undone, and keep their backups."
        ),
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
) -> None:
    """Undo the last command that changed something."""
    sources = origin.sources
    if dry_run:
        plan = giving_up.plan_give_up() if give_up else operation.plan_undo(sources)
        finish_with_plan(plan, as_json, verbose)
    terminal = Terminal(yes, verbose=verbose)
    outcome = giving_up.give_up(terminal) if give_up else operation.undo(sources, terminal)
    plan = outcome.plan
    head = plan.headline if not plan.steps else "Given up." if give_up else "Undone."
    lines = [head, *outcome.notes]
    data = plan_as_json(plan, outcome.changed, True) | {"notes": outcome.notes}
    output.finish(as_json, data, output.printable("\n".join(lines)))


@app.command()
def clean(
    cache_only: Annotated[
        bool, typer.Option("--cache", help="Only the cache, so that `undo` keeps working.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Free the cache, and the backups for `undo`. Installed stacks keep working."""
    if dry_run:
        clutter = cleaning.find_clutter(cache_only)
        more = "\nOnly root can look into its backups: `clean` names what is there before it asks."
        output.finish(
            as_json, _as_json(clutter, 0), _as_text(clutter) + more * bool(clutter.closed_runs)
        )
    clutter, freed = cleaning.clean_up(
        cache_only, Terminal(yes), lambda found: output.note(_as_text(found))
    )
    text = _as_text(clutter) if clutter.is_empty else f"Freed {size_text(freed)}."
    output.finish(as_json, _as_json(clutter, freed), text)


def _as_json(clutter: cleaning.Clutter, freed: int) -> dict[str, object]:
    data = {"changed": not clutter.is_empty, "paths": clutter.paths, "freed": freed}
    return data | {"not_ours": clutter.not_ours, "spared": clutter.spared}


def _as_text(clutter: cleaning.Clutter) -> str:
    lines = [
        f"Empty {folders.tilde(folder)} ({size_text(clutter.size_of(folder))})"
        for folder in clutter.folders
    ]
    lines += [f"Forget {run.title}: it can no longer be undone" for run in clutter.runs]
    if clutter.roots_kept:
        lines.append(f"Empty {cleaning.ROOTS_KEPT}")
    if clutter.not_ours:
        lines.append("This destroys the backups of what gpusetup cannot make again:")
        lines += [f"  {folders.tilde(name)}" for name in dict.fromkeys(clutter.not_ours)]
    lines = lines or ["Nothing to clean."]
    if clutter.spared:
        lines.append(
            f"Not gpusetup's, and left alone: {listed(map(folders.tilde, clutter.spared))}"
        )
    return output.printable("\n".join(lines))
