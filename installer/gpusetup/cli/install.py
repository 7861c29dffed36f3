"""`plan` and `install`."""

import os
import time
from dataclasses import replace
from typing import NoReturn

import typer

from gpusetup.base.errors import BadInput, Failure, redact
from gpusetup.cli import options, output
from gpusetup.cli.groups import PlacementOptions, SourceOptions, StackOptions, with_option_groups
from gpusetup.cli.plan_text import finish_with_plan, plan_as_json
from gpusetup.cli.terminal import Terminal
from gpusetup.cli.wrapping import fitted, terminal_width, unstyled
from gpusetup.install.planner import contents_of
from gpusetup.install.problem import Problem
from gpusetup.install.shell.login_shell import login_shell
from gpusetup.install.shell.step import ShellStep
from gpusetup.operations import install as operation
from gpusetup.operations.offers import install_with_offers

app = typer.Typer()


@app.command("install", help="Install a stack, or repair it. Shows the plan and asks first.")
@app.command("plan", help="Show what `install` would do. Needs no root or network; writes nothing.")
@with_option_groups
def install(
    context: typer.Context,
    stack: StackOptions,
    placement: PlacementOptions,
    origin: SourceOptions,
    arch: options.Arch = None,
    no_modify_shell: options.NoModifyShell = False,
    no_nvcc: options.NoNvcc = False,
    scope_set_by: options.ScopeSetBy = None,
    resolve: options.Resolve = False,
    verbose: options.Verbose = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    if no_nvcc and stack.nvcc:
        raise BadInput("--nvcc and --no-nvcc exclude each other.", "Give one of them.")
    if resolve and origin.offline:
        raise BadInput("--resolve and --offline exclude each other.", "Give one of them.")
    request = replace(
        stack.request(origin.sources, placement, arch=arch),
        modify_shell=not no_modify_shell,
        no_nvcc=no_nvcc,
        scope_set_by=scope_set_by,
        other_machine=stack.gpu is not None,  # with --driver-version alone, the GPUs are these
    )
    if dry_run or context.info_name == "plan":
        plan = operation.make_plan(request, resolve)
        finish_with_plan(plan, as_json, verbose)
    started = time.monotonic()
    outcome = install_with_offers(request, Terminal(yes, verbose=verbose))
    report_install(outcome, time.monotonic() - started, as_json, {})


def report_install(
    outcome: operation.Outcome, seconds: float, as_json: bool, more: dict[str, object]
) -> NoReturn:
    plan, checks = outcome.plan, outcome.gpu_checks
    stack = plan.stack
    assert stack is not None
    failed = [check for check in checks or () if check.status == "failed"]
    # The framework's own result counts, where there is one. Other GPUs may be busy.
    computation = "matmul" if stack.framework else "kernel-"
    computed = (c.status == "passed" for c in checks or () if c.id.startswith(computation))
    passed = not failed and any(computed)
    notes = list(outcome.notes)
    if any(step.id == "proof" for step in plan.pending) and stack.versions["cuda"]:
        notes += _gpu_lines(outcome, passed)
    if problems := plan.problems:
        head = f"{stack.name} is in place, but {output.bold('not all of it works', 'red')}"
        notes += _next_steps(outcome)
    elif plan.pending:
        head = f"{output.bold('Installed', 'green')} {stack.name} in {seconds:.1f} s"
        notes += _next_steps(outcome)
    else:
        head = f"{stack.name} is installed already, so there is nothing to do"
    data = plan_as_json(plan, outcome.changed, True) | {"gpu_tested": passed} | more
    data["notes"] = list(dict.fromkeys((*map(redact, plan.remarks), *notes)))
    data["checks"] = [{"id": c.id, "status": c.status, "detail": c.detail} for c in checks or ()]
    if failed:
        data |= {"error": failed[0].detail, "hint": "Run `gpusetup doctor`."}
    told = [Problem(*map(redact, problem)) for problem in problems]
    if told:
        data["error"] = "\n".join(problem.cause for problem in told)
        data["hint"] = "\n".join(dict.fromkeys(problem.cure for problem in told))
        data["problems"] = [{"error": cause, "hint": cure} for cause, cure in told]
    lines = [*notes, *(f"error: {cause}\nhint: {cure}" for cause, cure in told)]
    contents = f"{contents_of(stack)}."
    width = terminal_width()
    gap = "\n  " if width and len(f"{unstyled(head)}: {contents}") > width else " "
    text = "\n".join([f"{head}:{gap}{contents}", *(fitted(line, width) for line in lines)])
    output.finish(as_json, data, text, Failure.status if failed or told else 0)


def _gpu_lines(outcome: operation.Outcome, passed: bool) -> list[str]:
    checks = [check for check in outcome.gpu_checks or () if check.status != "passed"]
    if passed:
        reasons = dict.fromkeys(check.detail for check in checks)
        return ["It computed correctly on the GPU.", *(f"  skipped: {why}" for why in reasons)]
    if any(check.status == "failed" for check in checks):
        lines = [f"  {check.id}: {check.detail}" for check in checks if check.status == "failed"]
        return ["It is in place, but failed on the GPU; `gpusetup doctor` may say why.", *lines]
    if checks:
        return [f"The GPU was not tested: {checks[0].detail}. Run `gpusetup verify` later."]
    return ["The GPU was not tested. Run `gpusetup verify` on a machine that has one."]


def _next_steps(outcome: operation.Outcome) -> list[str]:
    stack = outcome.plan.stack
    assert stack is not None
    shell = next((step for step in outcome.plan.steps if isinstance(step, ShellStep)), None)
    here = login_shell().activation(stack.name)
    if shell is None:
        return [f"To use it in this shell: {here}", f"In all new ones: gpusetup use {stack.name}"]
    if not shell.reaches_new_shells:
        return [*shell.warnings, f"To use it in this shell: {here}"]
    lines = [f"New shells use it. For this one: {here}"]
    if active := os.environ.get("CONDA_PREFIX"):
        lines.append(f"Where the conda environment {active} is active, its Python comes first.")
    return lines
