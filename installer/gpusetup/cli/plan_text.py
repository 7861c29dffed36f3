"""A plan and its outcome, as text and as JSON."""

from collections.abc import Iterator
from typing import NoReturn

import typer

from gpusetup.base import folders
from gpusetup.base.errors import redact
from gpusetup.base.units import counted, listed, size_text
from gpusetup.cli import output
from gpusetup.cli.plan_layout import Line, Need, abridged, rendered
from gpusetup.cli.wrapping import terminal_width, unstyled
from gpusetup.install.costs import DownloadSize
from gpusetup.install.plan import Plan
from gpusetup.install.problem import LenientStep
from gpusetup.model.lock import WHEELS, LockedFile
from gpusetup.transaction import space
from gpusetup.transaction.step import Step

LICENCES = {
    "cuda": "https://docs.nvidia.com/cuda/eula/index.html",
    "cudnn": "https://docs.nvidia.com/deeplearning/cudnn/backend/latest/reference/eula.html",
}
_ORIGINS = {"nvidia": "NVIDIA", "conda": "conda-forge", "wheel": "the package index"}
_INDENT = 14
# By the ids of steps. The details of these tell what is removed, or whose code is run.
_TOLD_IN_FULL = ("stack", "local", "build", "packages")
_LESSER = dict.fromkeys(("link", "origins"), Need.HOUSEKEEPING)
_LESSER |= dict.fromkeys(("proof", "imports", "check"), Need.PROOF)
_MOST_PACKAGE_LINES = 6
_VITAL = ("warning", "Loosened")  # how those notes begin


def finish_with_plan(plan: Plan, as_json: bool, verbose: bool) -> NoReturn:
    text = "" if as_json else plan_as_text(plan, verbose)
    output.finish(as_json, plan_as_json(plan, bool(plan.pending), False) if as_json else {}, text)


def plan_as_text(plan: Plan, verbose: bool = False, on_stderr: bool = False) -> str:
    headline = output.printable(plan.headline)
    what = headline.partition(" Scope: ")[0]
    lines = [Line(headline, label=output.bold(what))]
    lines += [_line(f"  {reason.says}.", Need.EVIDENCE, indent=4) for reason in plan.evidence]
    lines += [Line("", Need.SPACING)] if plan.steps else []
    for step in plan.steps:
        lines += _step_lines(step, plan, verbose)
    closing = [
        *map(_line, (*_own_packages(plan, verbose), *map(redact, plan.remarks), *_totals(plan))),
        *(_line(n, Need.ALWAYS if n.startswith(_VITAL) else Need.NOTE) for n in plan.notes),
        *map(_line, _licences(plan)),
    ]
    if plan.steps and not plan.pending:
        closing.append(Line("Nothing to do."))
    lines += [Line("", Need.SPACING), *closing] if closing else []
    return rendered(lines if verbose else abridged(lines), terminal_width(on_stderr))


def plan_as_json(plan: Plan, changed: bool, done: bool) -> dict[str, object]:
    stack, download = plan.stack, plan.costs.download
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
        "download": {"bytes": download.bytes, "exact": download.is_exact},
        "files": [
            {"name": file.name, "version": file.version, "bytes": file.size}
            for file in _files(plan)
        ],
        "notes": [*map(redact, plan.remarks), *plan.notes],
        "evidence": [reason._asdict() for reason in plan.evidence],
    }


def _scope_of(steps: list[Step]) -> str | None:
    return "system" if any(step.needs_root for step in steps) else "user" if steps else None


def _status(step: Step, done: bool) -> str:
    if isinstance(step, LenientStep) and step.problems:
        return "failed"
    return "unchanged" if not step.needed else "done" if done else "pending"


def _files(plan: Plan) -> list[LockedFile]:
    parts = plan.recipe.lock.parts.values() if plan.recipe else ()
    return [file for part in parts for file in part.files]


def _line(text: str, need: Need = Need.ALWAYS, indent: int = 2) -> Line:
    return Line(output.printable(text), need, indent)


def _step_lines(step: Step, plan: Plan, verbose: bool) -> list[Line]:
    summary = output.printable(step.summary)
    if not step.needed:
        text = f"  = {step.id:<9} {summary}"
        return [Line(text, Need.HOUSEKEEPING, _INDENT, label=typer.style(text, dim=True))]
    details = [output.printable(redact(line)) for line in step.details()]
    is_whole = verbose or step.needs_root or step.removes or plan.through_sudo
    # Of a diff, only the headings that name the files.
    edited = [line[:-1] for line in details if line.startswith("in ") and line.endswith(":")]
    remarks = [
        step.status.reason,
        _amount(plan.costs.by_step[step]) or ("cached" if step.artifacts() else ""),
        "as root" if step.needs_root else "",
        *(() if is_whole else edited),
    ]
    remark = output.printable("; ".join(filter(None, remarks)))
    mark = output.bold("-", "red") if step.removes else output.bold("+", "green")
    label = f"  {mark} {output.bold(f'{step.id:<9} ')}"
    text = f"{unstyled(label)}{summary}{f' ({remark})' if remark else ''}"
    need = Need.ALWAYS if is_whole or step.status.reason else _LESSER.get(step.id, Need.ALWAYS)
    lines = [Line(text, need, _INDENT, label=label)]
    if is_whole:
        return lines + [Line(f"{'':{_INDENT}}{each}", is_verbatim=True) for each in details]
    return lines + [Line(f"{'':{_INDENT}}{each}", indent=_INDENT) for each in _gist(step, details)]


def _gist(step: Step, details: list[str]) -> list[str]:
    if step.id not in _TOLD_IN_FULL:
        return [line for line in details if "no hash" in line]
    if step.id != "packages" or len(details) <= _MOST_PACKAGE_LINES:
        return details
    new = [line[2:] for line in details if line.startswith("+ ") and "no hash" not in line]
    others = [line for line in details if line[2:] not in new]
    return list(filter(None, [f"+ {listed(new)}" if new else "", "; ".join(others)]))


def _own_packages(plan: Plan, verbose: bool) -> Iterator[str]:
    if not (plan.recipe and any(step.id == "framework" for step in plan.pending)):
        return
    profile = plan.recipe.whole_profile
    versions = {f.name: f"{f.name} {f.version}" for f in plan.recipe.lock.files(WHEELS)}
    if profile.python and (profile.python.packages or profile.python.from_source):
        from gpusetup.catalog.estimating import package_names

        own = [redact(versions.pop(name, name)) for name in package_names(profile)]
        yield f"Your packages: {', '.join(own) if verbose else listed(own)}."
    if verbose and versions:
        yield f"Wheels: {', '.join(versions.values())}."


def _amount(download: DownloadSize) -> str:
    about = "about " if download.is_estimate else ""
    amounts = [f"{about}{size_text(download.bytes)}"] if download.bytes else []
    if download.unknown_files:
        amounts.append(f"{counted(download.unknown_files, 'file')} of unknown size")
    if download.unlocked:
        amounts.append(f"{counted(len(download.unlocked), 'package')} of unknown size")
    return " and ".join(amounts)


def _totals(plan: Plan) -> Iterator[str]:
    download, amount = plan.costs.download, _amount(plan.costs.download)
    if amount and download.kinds:
        *others, last = (name for kind, name in _ORIGINS.items() if kind in download.kinds)
        amount += f", from {', '.join(others)} and {last}" if others else f", from {last}"
    if plan.pending and not plan.is_locked:
        yield (
            f"Download: {amount or 'not known yet'}. That is an estimate; "
            "`plan --resolve` gives exact figures."
        )
    elif amount or any(step.artifacts() for step in plan.pending):
        yield f"Download: {amount or 'nothing'}."
    about = "at least" if download.unknown_files else "about"
    room = space.by_file_system(plan.costs.room)
    disks = [
        f"{about} {size_text(size)} of the {size_text(space.free_space(folder))} free for "
        f"{folders.tilde(folder)}"
        for folder, size in room.items()
        if size
    ]
    passing = plan.costs.passing_room
    if len(disks) == 1 and "nvidia" not in download.kinds and passing * 10 > sum(room.values()):
        disks.append(f"{size_text(sum(room.values()) - passing)} once all is unpacked")
    if disks:
        yield f"Disk: {'; '.join(disks)}."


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
