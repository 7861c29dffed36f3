"""What a step could not do, where the stack is still worth keeping."""

from pathlib import Path
from typing import NamedTuple

from gpusetup.base.errors import Failure
from gpusetup.transaction.step import Step


class Problem(NamedTuple):
    cause: str
    cure: str


class BuildFailed(Failure):
    def __init__(self, shown: list[str], file: Path) -> None:
        lines = "\n".join(f"  {line.strip()[:300]}" for line in shown)
        super().__init__(f"its build failed:\n{lines}", f"The log is {file}.")
        self.log = file


class LenientStep(Step):
    """Its failure rolls nothing back. It stays needed, so the next install tries again."""

    problems: tuple[Problem, ...] = ()
    strict = False  # then it does fail the run

    @property
    def failed_before(self) -> bool:
        return False

    def report(self, problem: Problem) -> None:
        if self.strict:
            raise Failure(*problem)
        self.problems += (problem,)
