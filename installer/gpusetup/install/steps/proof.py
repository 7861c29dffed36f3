"""Uses the new stack from a clean environment. If that fails, the install is rolled back."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from gpusetup.base import folders
from gpusetup.base.errors import Failure
from gpusetup.base.programs import last_lines, run_program
from gpusetup.base.versions import numbers
from gpusetup.install.compiler.proof import prove_compiler
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.layout import Layout
from gpusetup.install.steps.nvcc_proof import prove_nvcc
from gpusetup.model.frameworks import FRAMEWORKS, KINDS
from gpusetup.records import stacks
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import Status, Step, Work

PROBE = Path(__file__).parent / "probes/proof.py"
PRODUCT = [[19.0, 22.0], [43.0, 50.0]]
TIME_LIMIT = 900
# The GPU has checks of its own, after the stack is in place.
CPU_ONLY = {"CUDA_VISIBLE_DEVICES": "-1"} | {
    name: value for kind in KINDS.values() for name, value in kind.cpu_only.items()
}


def clean_environment(scratch: Path) -> dict[str, str]:
    """As bare as cron's. Frameworks leave files in the home, so that is a scratch folder."""
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "LANG": "C.UTF-8",
    }


class ProofStep(Step):
    id = "proof"

    def __init__(self, layout: Layout, link: Step) -> None:
        self._layout, self._link = layout, link

    @property
    def summary(self) -> str:
        profile = self._layout.profile
        acts = ["compile a kernel"] if self._has_compiler or not profile.python else []
        acts += [f"compute with {FRAMEWORKS[profile.framework.name]}"] if profile.framework else []
        acts += [f"load {len(profile.libraries)} CUDA libraries"] if profile.libraries else []
        return f"Prove it: {' and '.join(acts) or 'start Python'}"

    @property
    def _has_compiler(self) -> bool:
        cuda = self._layout.profile.cuda
        return cuda is not None and cuda.nvcc

    def inspect(self) -> Status:
        return Status(needed=self._link.needed)

    def apply(self, work: Work) -> None:
        stack = stacks.read_stack(self._layout.folder)
        assert stack is not None
        folders.cache().mkdir(parents=True, exist_ok=True)
        scratch = work.journal.scratch(folders.cache())
        result = self._probe(stack, scratch)
        if result.get("needs_driver"):
            title = FRAMEWORKS[stack.framework or ""]
            work.notes.append(
                f"This {title} starts only with NVIDIA's driver, so it is not proven."
            )
        elif stack.framework:
            _require_computation(stack, result)
        for name, loaded in result["libraries"].items():
            work.notes += _judge_library(stack, name, loaded)
        if self._has_compiler:
            work.notes += prove_compiler(stack, scratch, clean_environment(scratch))
        elif cuda_sources(self._layout).toolkit.nvcc_folder and stack.python is None:
            work.notes += prove_nvcc(stack, scratch, clean_environment(scratch))
        if self._layout.shared and stack.python:
            # Other users cannot write bytecode here, and would compile it at every start.
            options = ["-I", "-m", "compileall", "-qq", "-j0"]
            run_program([stack.python, *options, stack.folder / "env/lib"], check=False)

    def _probe(self, stack: Stack, scratch: Path) -> Any:
        environment = clean_environment(scratch) | CPU_ONLY
        if stack.python is None:
            folders_with_libraries = (os.path.dirname(p) for p in stack.library_files.values())
            environment["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(folders_with_libraries))
        command = [str(stack.python or sys.executable), "-I", str(PROBE), stack.framework or "-"]
        done = run_program(
            [*command, *stack.libraries],
            environment=environment,
            check=False,
            time_limit=TIME_LIMIT,
        )
        if done.returncode != 0:
            raise Failure(
                f"The new stack does not work (status {done.returncode}):\n{last_lines(done)}",
                "If your profile adds packages, one of them may not suit this release.",
            )
        return json.loads(done.stdout.splitlines()[-1])


def _require_computation(stack: Stack, result: Any) -> None:
    wanted = numbers(stack.versions["framework"] or "")[:3]
    if numbers(result["version"].partition("+")[0])[: len(wanted)] != wanted:
        raise Failure(
            f"{stack.framework} is {result['version']}, not {stack.versions['framework']}."
        )
    if result["product"] != PRODUCT:
        raise Failure(f"{stack.framework} computed {result['product']} in place of {PRODUCT}.")


def _judge_library(stack: Stack, name: str, loaded: dict[str, Any]) -> list[str]:
    if "error" in loaded:
        raise Failure(f"{name} does not load: {loaded['error']}")
    if loaded["path"] != os.path.realpath(stack.library_files[name]):
        raise Failure(f"{name} loads from {loaded['path']}, not {stack.library_files[name]}.")
    stated = stack.versions["cudnn" if name.startswith("libcudnn") else "cuda"]
    if not (stated and loaded["version"]):
        return []
    length = min(len(loaded["version"]), len(numbers(stated)))
    found, wanted = tuple(loaded["version"][:length]), numbers(stated)[:length]
    text = (
        f"{name} is version {'.'.join(map(str, loaded['version']))}, but the profile says {stated}"
    )
    if found[0] != wanted[0]:
        raise Failure(f"{text}.", "Check that the profile's files are of the versions it names.")
    # Wheels may bring any release of the major version that their framework was built for.
    return [f"warning: {text}."] if found != wanted and stack.toolkit else []
