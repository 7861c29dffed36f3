"""Registers a stack with Jupyter."""

import os
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.host.system import read_text
from gpusetup.records.stacks import CUDA_HOME, Stack
from gpusetup.transaction.step import DONE, NEEDED, Status, Step, Work

FOR_EVERYONE = Path("/usr/local/share/jupyter")


def kernel_file(name: str, everyone: bool) -> Path:
    own = os.environ.get("JUPYTER_DATA_DIR") or folders.data().parent / "jupyter"
    return (
        (FOR_EVERYONE if everyone else Path(own)) / "kernels" / f"gpusetup-{name}" / "kernel.json"
    )


class KernelStep(Step):
    id = "kernel"

    def __init__(self, stack: Stack, everyone: bool) -> None:
        self._stack, self._file = stack, kernel_file(stack.name, everyone)

    @property
    def summary(self) -> str:
        return f"Register the Jupyter kernel {self._file.parent.name}"

    def details(self) -> list[str]:
        return [f"write {folders.tilde(self._file)}"]

    def inspect(self) -> Status:
        return DONE if read_text(self._file).encode() == specification(self._stack) else NEEDED

    def apply(self, work: Work) -> None:
        work.journal.write_file(self._file, specification(self._stack))


def specification(stack: Stack) -> bytes:
    # Jupyter fills in ${PATH}; with this, `!pip` in a notebook is the stack's too.
    folder = stack.made_in or stack.folder
    # The interpreter adds the compiler's folder itself, so --nvcc leaves this file as it is.
    entries = (entry for entry in stack.path_entries if Path(entry).parent != folder / CUDA_HOME)
    path = ":".join(entry.replace("$", "$$") for entry in entries) + ":${PATH}"
    python = folder / "env/bin/python"
    return files.json_bytes(
        {
            "argv": [python, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
            "display_name": f"{stack.name} (gpusetup)",
            "language": "python",
            "env": {"PATH": path},
        }
    )
