"""Findings about gpusetup's own installs."""

import os
from collections.abc import Iterator

from gpusetup.base import folders
from gpusetup.base.units import counted
from gpusetup.diagnose.doctor.facts import Facts
from gpusetup.diagnose.doctor.finding import Finding, Remedy, command
from gpusetup.records import stacks
from gpusetup.records.health import damaged_files
from gpusetup.records.stacks import Stack
from gpusetup.records.system_components import damaged_component_records
from gpusetup.transaction.current_run import current_run
from gpusetup.transaction.interrupted import has_interrupted_run

REPAIR = Remedy(repair_stack=True)


def findings(facts: Facts) -> Iterator[Finding]:
    if has_interrupted_run():
        if other := current_run():
            cause = f"Another gpusetup is running ({other}), so things may be half made."
            fix = "Wait for it to end, then look again."
        else:
            cause = "A gpusetup run was cut off, and left its changes half made."
            fix = "Run the same command again, or `gpusetup undo`."
        yield Finding("interrupted-run", "warning", cause, fix)
    yield from _about_records()
    if not (stack := facts.stack) or stack.made_in:
        return
    if damaged := damaged_files(stack):
        cause = (
            f"{stack.name} has {counted(len(damaged), 'missing or changed file')}, "
            f"such as {folders.tilde(damaged[0])}."
        )
        yield Finding("stack-damaged", "error", cause, repair(stack), remedy=REPAIR)
    on_path = set(map(os.path.realpath, os.get_exec_path(facts.environment)))
    if stack.path_entries and on_path.isdisjoint(map(os.path.realpath, stack.path_entries)):
        fix = f'Run `eval "$(gpusetup env {stack.name})"`; `gpusetup use` sets it for new shells.'
        yield Finding("stack-not-active", "info", f"This shell does not use {stack.name}.", fix)


def _about_records() -> Iterator[Finding]:
    for folder in stacks.damaged_stacks():
        yield Finding("record-damaged", "error", *stacks.record_damage(folder))
    for record in damaged_component_records():
        fix = "Run `gpusetup install` for each --system stack. `uninstall` then leaves that part."
        yield Finding("record-damaged", "error", f"{record} is damaged.", fix)
    for moved in (stack for stack in stacks.installed_stacks() if stack.made_in):
        yield Finding("stack-moved", "error", *stacks.displacement(moved))
    if has_interrupted_run(or_stuck=True):
        from gpusetup.transaction.ending import WAY_OUT
        from gpusetup.transaction.history import all_runs

        for run in (run for run in all_runs() if run.is_mine and run.unfinished):
            if obstacle := run.obstacle:
                cause = f"gpusetup cannot finish {run.title}: {obstacle}."
                yield Finding("stuck-run", "warning", cause, WAY_OUT)


def repair(stack: Stack) -> str:
    return f"Run {command('gpusetup', 'install', '--profile', stack.name)}, which repairs it."
