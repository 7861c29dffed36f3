"""What a step could not do, where the stack is still worth keeping."""

from typing import NamedTuple

from gpusetup.transaction.step import Step


class Problem(NamedTuple):
    cause: str
    cure: str


class LenientStep(Step):
    """Its failure rolls nothing back. It stays needed, so the next install tries again."""

    problems: tuple[Problem, ...] = ()
