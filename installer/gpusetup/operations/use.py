"""`use`: chooses the stack that new shells get."""

from gpusetup.install.shell.step import ShellStep
from gpusetup.records.stacks import Stack, require_in_place
from gpusetup.transaction.runner import locked


def set_default(stack: Stack | None) -> ShellStep:
    """The step says whether it was needed, and what it could not do."""
    with locked() as runner:
        step = ShellStep(stack and require_in_place(stack))
        if step.needed:
            step.notes = runner.apply([step], {"action": "use", "undoable": False})
    return step
