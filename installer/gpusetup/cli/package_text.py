"""What `add`, `remove` and `upgrade` have done, as text and as JSON."""

from typing import NoReturn

from gpusetup.cli import output
from gpusetup.cli.install import report_install
from gpusetup.cli.plan_text import plan_as_json
from gpusetup.operations.install import Outcome
from gpusetup.operations.packages import PlannedChange


def change_as_json(planned: PlannedChange, changed: bool, done: bool) -> dict[str, object]:
    return plan_as_json(planned.plan, changed, done) | {"packages": _packages(planned, done)}


def report_change(
    planned: PlannedChange, outcome: Outcome, seconds: float, as_json: bool
) -> NoReturn:
    stack = outcome.plan.stack
    assert stack is not None
    if planned.choice.recipe.profile.name != planned.before.profile.name:
        old = planned.before.profile.name
        outcome.notes.append(
            f"{old} is as it was. To remove it: gpusetup uninstall --profile {old}"
        )
        report_install(outcome, seconds, as_json, {"packages": _packages(planned, True)})
    head = f"{output.bold('Changed', 'green')} {stack.name} in {seconds:.1f} s."
    moves = [f"  {_line(**each)}" for each in _packages(planned, True)]
    problems = [f"warning: {cause}\n{cure}" for cause, cure in outcome.plan.problems]
    notes = [*outcome.notes, *problems]
    lines = [head if outcome.plan.pending else f"{stack.name} needs no change."]
    data = change_as_json(planned, outcome.changed, done=True)
    data["notes"] = list(dict.fromkeys((*outcome.plan.remarks, *outcome.plan.notes, *notes)))
    output.finish(as_json, data, "\n".join([*lines, *map(output.printable, (*moves, *notes))]))


def _packages(planned: PlannedChange, done: bool) -> list[dict[str, str | None]]:
    return [
        {"name": name, "before": before, "after": after}
        for name, (before, after) in planned.versions(done).items()
    ]


def _line(name: str | None, before: str | None, after: str | None) -> str:
    if before and after:
        return f"~ {name} {before} -> {after}"
    return f"+ {name} {after}" if after else f"- {name} {before}"
