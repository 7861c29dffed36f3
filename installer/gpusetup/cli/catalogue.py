"""`gpusetup profiles` and `gpusetup lock`."""

from pathlib import Path
from typing import Annotated

import typer

from gpusetup.base.activity import waiting
from gpusetup.base.errors import BadInput
from gpusetup.base.folders import tilde
from gpusetup.base.units import counted, size_text
from gpusetup.catalog.listing import CatalogueEntry, alias_choices, catalogue_entries
from gpusetup.cli import options, output
from gpusetup.host.target import target_for
from gpusetup.model.architectures import X86_64
from gpusetup.model.frameworks import FRAMEWORKS, default_kind
from gpusetup.model.gpu_names import is_only_on_arm

app = typer.Typer()


@app.command()
def profiles(
    gpu: options.Gpu = None,
    driver_version: options.DriverVersion = None,
    as_json: options.Json = False,
    arch: options.Arch = None,
) -> None:
    """List the catalogue's profiles, and which of them fit the GPU."""
    target = target_for(gpu, driver_version, arch)
    entries, aliases = catalogue_entries(target), alias_choices(target)
    judged = any(entry.fits is not None for entry in entries)
    header = ["profile", "framework", "CUDA", "cuDNN", "Python", "fits"][: None if judged else -1]
    lines = [output.table(header, (_row(entry)[: len(header)] for entry in entries)), ""]
    meanings = ", ".join(f"{alias} is {name or 'none'}" for alias, name in aliases.items())
    lines.append(f"{'The newest that fit' if judged else 'The newest'}: {meanings}.")
    if target.architecture != X86_64:
        auto = default_kind(target.architecture).alias
        lines.append(f"This is for {target.architecture}, where auto is {auto}.")
    if not target.capabilities:
        lines.append("No GPU was found. To see what fits one, add --gpu 'RTX 4090'.")
    data: dict[str, object] = {"profiles": list(map(_as_json, entries)), "aliases": aliases}
    data["architecture"] = target.architecture
    output.finish(as_json, data, "\n".join(lines))


@app.command()
def lock(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FILE|DIR]",
            help="Your profile, a TOML file, or a project. By default, the project here.",
        ),
    ] = None,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Take the packages to the newest that fit.")
    ] = False,
    offline: options.Offline = False,
    as_json: options.Json = False,
    project: options.Project = None,
    profile: Annotated[
        str | None,
        typer.Option("--profile", "-p", metavar="NAME", help="Move the project to this release."),
    ] = None,
    cpu: options.Cpu = False,
    gpu: options.Gpu = None,
    driver_version: options.DriverVersion = None,
    arch: options.Arch = None,
) -> None:
    """Write down the exact files of a project or of your own profile."""
    from gpusetup.catalog.locking import lock_user_profile
    from gpusetup.install.request import Request
    from gpusetup.operations.lock import lock_project, names_project

    if file and project:
        raise BadInput(f"{file} and --for each name what to lock.", "Give only one.")
    target = target_for(gpu, driver_version, arch)
    if file and not names_project(file):
        names_architecture = gpu and any(map(is_only_on_arm, gpu.split(",")))
        if profile or cpu or driver_version or (gpu and not names_architecture):
            raise BadInput(
                "--profile, --cpu, --gpu and --driver-version are for locking a project.",
                "A profile's file says all that its lock depends on, but for --arch.",
            )
        with waiting("Resolving versions"):
            written = lock_user_profile(
                file, upgrade=upgrade, offline=offline, architecture=target.architecture
            )
    else:
        request = Request(target, profile=profile, project=file or project, cpu=cpu)
        with waiting("Resolving versions"):
            written = lock_project(request, upgrade=upgrade, offline=offline)
    parts = written.lock.parts.values()
    files = [each for part in parts for each in part.files]
    unlocked = [entry for part in parts for entry in part.unlocked]
    size = sum(each.size or 0 for each in files)
    place = tilde(written.path)
    text = f"Wrote {place}" if written.changed else f"{place} is up to date"
    on = "" if target.architecture == X86_64 else f" for {target.architecture}"
    lines = [f"{text}: {counted(len(files), 'file')}{on}, {size_text(size)}."]
    lines += [f"No hash can pin {entry}." for entry in unlocked]
    lines += written.notes
    data = {
        "profile": written.profile.name,
        "versions": written.profile.versions,
        "architecture": target.architecture,
        "lock": written.path,
        "changed": written.changed,
        "files": len(files),
        "size": size,
        "unlocked": unlocked,
        "notes": written.notes,
    }
    output.finish(as_json, data, output.printable("\n".join(lines)))


def _row(entry: CatalogueEntry) -> list[str]:
    profile, framework = entry.profile, entry.profile.framework
    verdict = "yes, after a slow first start" if entry.needs_jit else "yes"
    return [
        profile.name,
        f"{FRAMEWORKS[framework.name]} {framework.version}" if framework else "none, with nvcc",
        *(profile.versions[part] or "-" for part in ("cuda", "cudnn", "python")),
        f"no: {entry.reason}" if entry.problems else verdict,
    ]


def _as_json(entry: CatalogueEntry) -> dict[str, object]:
    profile = entry.profile
    return {
        "name": profile.name,
        "description": profile.description,
        "framework": profile.framework and profile.framework.name,
        "versions": profile.versions,
        "fits": entry.fits,
        "needs_jit": entry.needs_jit,
        "problems": entry.problems,
    }
