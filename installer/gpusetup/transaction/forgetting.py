"""Once a stack is uninstalled, its installs cannot be undone. What they purged still can be."""

from dataclasses import dataclass
from pathlib import Path

from gpusetup.transaction import ending
from gpusetup.transaction.changes import Change, Reverting
from gpusetup.transaction.disposal import Disposal
from gpusetup.transaction.journal import Journal, journals_in
from gpusetup.transaction.root import root_action


def installs_of(stack: Path | str, journals: Path) -> list[Journal]:
    wanted = ("install", str(stack))
    found = journals_in(journals)
    found = [run for run in found if (run.about.get("action"), run.about.get("stack")) == wanted]
    return [run for run in found if not (run.unfinished or run.problem)]


@root_action
def forget_installs(journal: Journal, stack: str) -> None:
    """In the user's half or in root's, whichever this journal is."""
    journal.record(ForgottenInstalls(stack, str(journal.folder.parent)))


@dataclass(frozen=True)
class ForgottenInstalls(Change):
    stack: str
    journals: str

    def revert(self, reverting: Reverting) -> None:
        """Nothing happens before the run is committed."""

    def clean_up(self, disposal: Disposal) -> None:
        for journal in installs_of(self.stack, Path(self.journals)):
            disposal.notes_on_other_runs += ending.forget(journal, "purge", beside=disposal)
