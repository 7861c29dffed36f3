"""A plan and its outcome, as text and as JSON."""

import typer

from gpusetup.base import folders
from gpusetup.base.errors import redact
from gpusetup.base.units import counted, size_text
from gpusetup.cli import output
from gpusetup.fetch import cache
from gpusetup.fetch.unpacking import is_at_hand
from gpusetup.install.plan import Plan
from gpusetup.install.problem import LenientStep
from gpusetup.model.artifact import Artifact
from gpusetup.transaction import space
from gpusetup.transaction.step import Step

LICENCES = {
    "cuda": "https://docs.nvidia.com/cuda/eula/index.html",
    "cudnn": "https://docs.nvidia.com/deeplearning/cudnn/backend/latest/reference/eula.html",
}


def plan_as_text(plan: Plan) -> str:
    lines = [output.bold(output.printable(plan.headline))]
    lines += [f"  {output.printable(reason.says)}." for reason in plan.evidence]
    if plan.steps:
        lines.append("")
    for step in plan.steps:
        lines += _step_lines(step)
    closing = [*_totals(plan), *plan.notes, *_licences(plan)]
    if plan.steps and not plan.pending:
        closing.append("Nothing to do.")
    return "\n".join([*lines, *([""] if closing else []), *map(output.printable, closing)])


def plan_as_json(plan: Plan, changed: bool, done: bool) -> dict[str, object]:
    stack = plan.stack
    steps = [
        {
            "id": step.id,
            "summary": step.summary,
            "status": _status(step, done),
        }
        | ({} if done or not step.needed else {"details": list(map(redact, step.details()))})
        for step in plan.steps
    ]
    return {
        "profile": stack and stack.name,
        "scope": stack.scope if stack else _scope_of(plan.steps),
        "architecture": stack and stack.architecture,
        "changed": changed,
        "dry_run": not done,
        "steps": steps,
        "versions": stack.versions
        if stack
        else dict.fromkeys(("cuda", "cudnn", "python", "framework")),
        "python": stack and stack.python,
        "folder": stack and stack.folder,
        "notes": plan.notes,
        "evidence": [reason._asdict() for reason in plan.evidence],
    }


def _scope_of(steps: list[Step]) -> str | None:
    return "system" if any(step.needs_root for step in steps) else "user" if steps else None


def _status(step: Step, done: bool) -> str:
    if isinstance(step, LenientStep) and step.problems:
        return "failed"
    return "unchanged" if not step.needed else "done" if done else "pending"


def _step_lines(step: Step) -> list[str]:
    summary = output.printable(step.summary)
    if not step.needed:
        return [typer.style(f"  = {step.id:<9} {summary}", dim=True)]
    remarks = [
        step.status.reason,
        _download_text(step.artifacts()),
        "as root" if step.needs_root else "",
    ]
    remark = output.printable("; ".join(filter(None, remarks)))
    mark = output.bold("-", "red") if step.removes else output.bold("+", "green")
    head = f"  {mark} {output.bold(f'{step.id:<9} ')}{summary}{f' ({remark})' if remark else ''}"
    return [head, *(f"{'':14}{output.printable(redact(line))}" for line in step.details())]


def _download_text(artifacts: list[Artifact]) -> str:
    missing = [artifact for artifact in artifacts if not is_at_hand(artifact)]
    if not missing:
        return "cached" if artifacts else ""
    known = sum(artifact.size or 0 for artifact in missing)
    unknown = sum(artifact.size is None for artifact in missing)
    sizes = [size_text(known)] if known else []
    if unknown:
        sizes.append(f"{counted(unknown, 'file')} of unknown size")
    return " and ".join(sizes)


def _totals(plan: Plan) -> list[str]:
    artifacts = [artifact for step in plan.pending for artifact in step.artifacts()]
    needed = space.room_needed(plan.pending, lambda artifact: cache.known_size(artifact) or 0)
    is_known = plan.is_locked and all(cache.known_size(a) is not None for a in artifacts)
    about = "about" if is_known else "at least"
    disks = [
        f"{about} {size_text(size)} of the {size_text(space.free_space(folder))} free for "
        f"{folders.tilde(folder)}"
        for folder, size in needed.items()
        if size
    ]
    download = _download_text(artifacts)
    if plan.pending and not plan.is_locked:
        known = "" if download in ("", "cached") else f"{download}, and "
        download = f"{known}the packages that are not locked yet"
    sentences = [f"Download: {download.replace('cached', 'nothing')}."] if download else []
    if disks:
        sentences.append(f"Disk: {'; '.join(disks)}.")
    return [" ".join(sentences)] if sentences else []


def _licences(plan: Plan) -> list[str]:
    installs = any(
        step.id in ("toolkit", "cudnn", "framework") and (step.artifacts() or not plan.is_locked)
        for step in plan.pending
    )
    links = [url for part, url in LICENCES.items() if not plan.stack or plan.stack.versions[part]]
    if not (installs and links):
        return []
    return [
        "NVIDIA's licences apply, and going ahead accepts them:",
        *(f"  {url}" for url in links),
    ]
