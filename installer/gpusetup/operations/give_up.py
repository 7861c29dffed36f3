"""`undo --give-up`: forgets the runs that can be neither finished nor undone."""

from contextlib import suppress

from gpusetup.base import privilege
from gpusetup.base.activity import activity
from gpusetup.base.errors import Failure
from gpusetup.install.plan import Plan
from gpusetup.operations.consent import Dialogue
from gpusetup.operations.install import Outcome
from gpusetup.operations.undo import act_as_last_runs_user
from gpusetup.transaction import ending
from gpusetup.transaction.history import Run, all_runs
from gpusetup.transaction.runner import locked
from gpusetup.transaction.step import NEEDED, Status, Step, Work


class _GivenUp(Step):
    id = "give-up"
    removes = True

    def __init__(self, run: Run) -> None:
        self._run, self.needs_root = run, run.system is not None

    @property
    def summary(self) -> str:
        return f"Forget {self._run.title}: {self._run.obstacle or 'it could not be finished'}"

    def details(self) -> list[str]:
        lines = []
        for half in self._run.halves:
            with suppress(Failure):  # it is damaged
                lines += [change.describe_revert() for change in reversed(half.changes())]
        return [f"do not {line}" for line in dict.fromkeys(lines) if line]

    def inspect(self) -> Status:
        return NEEDED

    def apply(self, work: Work) -> None:
        raise AssertionError("it needs no journal of its own")


def plan_give_up() -> Plan:
    act_as_last_runs_user()
    return _plan([run for run in _our_runs() if run.obstacle])


def give_up(dialogue: Dialogue) -> Outcome:
    act_as_last_runs_user()
    with locked(warn=False) as runner:
        runs = [run for run in _our_runs() if run.obstacle or run.id in runner.failures]
        plan, notes = _plan(runs), runner.take_notes()
        if runs:
            dialogue.approve(plan)
        for run in runs:
            with activity(f"Forget {run.title}"):
                notes += runner.root_worker.request("give_up", id=run.id) if run.system else []
                notes += ending.give_up(run.user) if run.user else []
    return Outcome(plan, bool(runs) or runner.recovered, notes)


def _our_runs() -> list[Run]:
    """An administrator also answers for what others have left of a system change."""
    admin = privilege.is_admin()
    return [
        run for run in all_runs() if run.is_mine or (admin and (run.unfinished or not run.about))
    ]


def _plan(runs: list[Run]) -> Plan:
    headline = "Give up, and leave things as they are" if runs else "There is no run to give up."
    return Plan(None, headline, list(map(_GivenUp, runs)))
