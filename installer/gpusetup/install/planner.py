"""The steps that take this machine to a recipe's stack. Planning only reads."""

from dataclasses import replace

from gpusetup.base import files
from gpusetup.catalog.fit import Fit
from gpusetup.catalog.lock_notes import cpu_notes, date_notes
from gpusetup.install.choosing import Choice
from gpusetup.install.compiler.steps import compiler_notes, compiler_steps
from gpusetup.install.conda_step import CondaPackagesStep, CondaStep
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.layout import Layout
from gpusetup.install.package_steps import PackageChange, environment_steps, source_steps
from gpusetup.install.part_step import PartStep
from gpusetup.install.plan import Plan
from gpusetup.install.request import Request
from gpusetup.install.shell.step import OtherDefaultStep, ShellStep
from gpusetup.install.stack_record import planned_stack
from gpusetup.install.steps.constraints import ConstraintsStep
from gpusetup.install.steps.kernel import KernelStep
from gpusetup.install.steps.link import LinkStep
from gpusetup.install.steps.origins import OriginsStep
from gpusetup.install.steps.proof import ProofStep
from gpusetup.model.architectures import X86_64
from gpusetup.model.frameworks import FRAMEWORKS
from gpusetup.records import stacks
from gpusetup.records.stacks import Stack
from gpusetup.records.system_components import components_used_by
from gpusetup.transaction.step import Step


def plan_install(
    choice: Choice,
    request: Request,
    fit: Fit,
    as_default: bool = False,
    change: PackageChange | None = None,
) -> Plan:
    layout = Layout(choice.recipe, choice.folder, choice.backup)
    toolkit, cudnn = cuda_sources(layout, request.keep_old)
    parts = [step for step in (toolkit.toolkit_step(), cudnn.cudnn_step()) if step]
    stack = planned_stack(layout, cudnn.cudnn_library_path())
    local: list[PartStep] = []
    origins: list[Step] = []
    updates: list[Step] = []
    building: list[Step] = []
    proving: list[Step] = []
    if python := layout.profile.python:
        framework, updates = environment_steps(layout, change)
        building, proving = source_steps(layout, stack, framework.needed, change, request.target)
        conda = [CondaPackagesStep(layout)] if layout.has_conda_packages else []
        parts += [CondaStep(layout, "python", f"Python {python.version}"), *conda, framework]
        origins += [step] if (step := OriginsStep(framework)).needed else []
        if python.local:
            from gpusetup.install.local.step import LocalStep

            local.append(LocalStep(layout, stack, framework))
    parts += compiler_steps(layout)
    link = LinkStep(layout, stack, [*parts, *updates], fit.needs_jit)
    if python and link.needed and not (framework.needed or updates):
        updates += [bounds] if (bounds := ConstraintsStep(framework)).needed else []
    shell = _shell_step(stack, request, as_default)
    clearing = toolkit.clearing_step()
    steps = [*filter(None, [clearing]), *parts, *origins, *updates, link]
    steps += [*_leftovers(layout, parts + local), shell]
    if choice.recipe.kernel:
        steps.append(KernelStep(stack, everyone=layout.belongs_to_root))
    steps += [ProofStep(layout, link), *building, *local, *proving]
    if layout.backup:
        from gpusetup.install.steps.restore import RestoreStep

        steps.append(RestoreStep(layout.folder, layout.backup))
    if python and (python.imports or python.import_packages):
        from gpusetup.install.imports.step import ImportsStep

        steps.append(ImportsStep(layout, stack, [link, *building, *local]))
    if request.with_driver:
        from gpusetup.driver.step import DriverStep

        steps.append(DriverStep(request.target, request.force))
    headline = f"{stack.name}: {contents_of(stack)}. Scope: {stack.scope}, as {choice.why_scope}."
    notes = [*layout.profile.notes, *choice.notes]
    notes += compiler_notes(layout) if link.needed else ()
    notes += date_notes(layout.recipe.profile, layout.recipe.lock)
    notes += cpu_notes(layout.profile, layout.recipe.lock) if python and framework.needed else ()
    notes += shell.warnings if isinstance(shell, ShellStep) else ()
    if layout.profile.conda.for_wheels and link.needed:
        from gpusetup.catalog.conda_wishes import unmet_needs

        notes += unmet_needs(layout.profile, layout.recipe.lock)
    recipe, evidence = choice.recipe, choice.recipe.profile.evidence
    return Plan(
        stack,
        headline,
        steps,
        notes,
        evidence,
        recipe.is_locked,
        recipe,
        request.sources,
        choice.remarks,
    )


def contents_of(stack: Stack) -> str:
    titles = {"framework": FRAMEWORKS.get(stack.framework or ""), "cuda": "CUDA"}
    titles |= {"cudnn": "cuDNN", "python": "Python"}
    parts = [f"{t} {stack.versions[key]}" for key, t in titles.items() if stack.versions[key]]
    return ", ".join(
        parts if stack.architecture == X86_64 else [*parts, f"for {stack.architecture}"]
    )


def _shell_step(stack: Stack, request: Request, as_default: bool) -> Step:
    if request.all_users or files.link_target(stacks.everyones_default_link()) == str(stack.folder):
        return ShellStep(stack, request.modify_shell, everyone=True)
    mine = [other for other in stacks.installed_stacks() if other.is_mine]
    if as_default or stacks.default_folder() == stack.folder or not mine:
        return ShellStep(stack, request.modify_shell)
    return OtherDefaultStep(stack)


def _leftovers(layout: Layout, parts: list[PartStep]) -> list[Step]:
    """What the stack used before its scope, its profile or its place changed."""
    trees, keys = {step.tree for step in parts}, {step.component_key for step in parts}
    unused = [t for name in stacks.TREES if (t := layout.folder / name) not in trees and t.exists()]
    left = [each for each in components_used_by(layout.folder) if each.key not in keys]
    former = stacks.moved_from(layout.folder)
    if not (unused or left or former):
        return []
    from gpusetup.install.cuda.nvidia.components import LeaveComponentStep
    from gpusetup.install.steps.removal import DropTreeStep

    leaving = [LeaveComponentStep(each, layout.folder, permanent=False) for each in left]
    if former:
        for each in components_used_by(former):
            users = [*each.users, str(layout.folder)] if each.key in keys else each.users
            leaving.append(LeaveComponentStep(replace(each, users=users), former, permanent=False))
    return [*map(DropTreeStep, unused), *leaving]
