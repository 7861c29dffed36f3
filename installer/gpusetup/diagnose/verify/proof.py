"""All the checks of `gpusetup verify`, for a stack or any interpreter."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gpusetup.base import folders
from gpusetup.base.errors import Failure
from gpusetup.base.units import counted
from gpusetup.diagnose import verify
from gpusetup.diagnose.subject import Subject
from gpusetup.diagnose.verify.running import Check, skipped
from gpusetup.host import pythons
from gpusetup.model.frameworks import FRAMEWORKS, all_titles
from gpusetup.records.activation import stack_environment
from gpusetup.records.health import damaged_files
from gpusetup.records.stacks import Stack

_NO_FRAMEWORK = f"this Python has no {all_titles('or')}"


def prove(subject: Subject, on_cpu: bool, time_limit: float) -> Iterator[Check]:
    """Yields results as they come, the quick ones first."""
    stack = subject.stack
    environment = stack_environment(stack, os.environ) if stack else dict(os.environ)
    gpus = None
    if not on_cpu:
        checks = verify.driver_checks(environment, time_limit)
        gpus = verify.gpu_count(checks)
        yield from checks
    yield from _frameworks(subject, environment, gpus, time_limit)
    if stack:
        yield _files(stack)


def is_proven(checks: list[Check]) -> bool:
    """Nothing failed, and something was computed."""
    computed = (each for each in checks if "kernel-" in each.id or "matmul" in each.id)
    failed = any(each.status == "failed" for each in checks)
    return not failed and any(each.status == "passed" for each in computed)


def _frameworks(
    subject: Subject, environment: Mapping[str, str], gpus: int | None, time_limit: float
) -> Iterator[Check]:
    """`gpus` is how many the driver offers; None asks for the CPU."""
    if not subject.python:
        yield from skipped(["import", "device", *verify.COMPUTATIONS], "there is no Python")
        return
    try:
        python = pythons.describe(subject.python, environment)
    except Failure as failure:
        yield Check("import", "failed", failure.message)
        yield from skipped(["device", *verify.COMPUTATIONS], "Python does not start")
        return
    own = subject.stack and subject.stack.framework
    names = [own] if own else [name for name in FRAMEWORKS if python.module(name)]
    computations: tuple[str, ...] = verify.COMPUTATIONS
    on_many_gpus: tuple[str, ...] = (verify.ALL_REDUCE,)
    if not names and subject.stack:
        from gpusetup.catalog.cuda_users import cuda_user_modules

        names = cuda_user_modules(python.distributions)
        computations, on_many_gpus = ("matmul",), ()
    if not names:
        yield from skipped(["import", "device", *verify.COMPUTATIONS], _NO_FRAMEWORK)
    for name in names:
        if gpus is None:
            checks = verify.framework_checks(
                python.path, name, environment, "cpu", time_limit, computations
            )
        else:
            wanted = (*computations, *on_many_gpus) if gpus > 1 else computations
            on_gpu = verify.FrameworkOnGpu(python.path, name, environment, time_limit)
            checks = on_gpu.checks(gpus, wanted)
        for check in checks:
            yield replace(check, id=f"{name}-{check.id}") if len(names) > 1 else check


def _files(stack: Stack) -> Check:
    if damaged := damaged_files(stack, deep=True):
        return Check(
            "files",
            "failed",
            f"{counted(len(damaged), 'file')} missing or changed, such as "
            f"{folders.tilde(damaged[0])}; `gpusetup install --profile {stack.name}` repairs it",
        )
    return Check(
        "files", "passed", f"every file of {stack.name} has the hash it was installed with"
    )
