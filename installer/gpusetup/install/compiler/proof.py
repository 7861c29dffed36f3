"""Builds a kernel with a stack's own nvcc and gcc, against its libraries, and loads the result."""

from pathlib import Path

from gpusetup.base.errors import Failure
from gpusetup.base.programs import last_lines, run_program
from gpusetup.base.rendering import render
from gpusetup.install.compiler.home import awkward_characters
from gpusetup.records.stacks import CUDA_HOME, Stack

_HEADERS = {
    "cublas": "cublas_v2.h",
    "cusparse": "cusparse.h",
    "cusolver": "cusolverDn.h",
    "cudnn": "cudnn.h",
}
_LOAD = "import ctypes, sys; sys.exit(ctypes.CDLL('./kernel.so').check())"


def prove_compiler(stack: Stack, scratch: Path, environment: dict[str, str]) -> list[str]:
    """Returns notes."""
    home = stack.folder / CUDA_HOME
    headers = {name: file for name, file in _HEADERS.items() if (home / "include" / file).exists()}
    (scratch / "kernel.cu").write_text(render("proof.cu", headers=headers.values()))
    options = ["--shared", "-Xcompiler=-fPIC", "-o", "kernel.so", "kernel.cu"]
    commands: list[list[str | Path]] = [
        [home / "bin/nvcc", *options, *(f"-l{name}" for name in headers)],
        [home / "bin/ninja", "--version"],
    ]
    if stack.python:
        commands.append([stack.python, "-I", "-c", _LOAD])
    for command in commands:
        done = run_program(command, environment=environment, folder=scratch, check=False)
        if done.returncode == 0:
            continue
        problem = f"The stack's compiler cannot build a kernel:\n{last_lines(done)}"
        if awkward_characters(home).strip():  # the plan has warned of this
            return [f"warning: {problem}"]
        raise Failure(problem, "The stack installs without it: leave out --nvcc.")
    return []
