"""`export`."""

from pathlib import Path
from typing import Annotated

import typer

from gpusetup.base.activity import waiting
from gpusetup.base.errors import BadInput
from gpusetup.cli import options, output
from gpusetup.cli.groups import PlacementOptions, StackOptions, with_option_groups
from gpusetup.cli.wrapping import fitted, terminal_width

app = typer.Typer()

FORMATS = ("ansible", "dockerfile", "cloud-init", "modulefile", "requirements")
_SPELLINGS = {
    "playbook": "ansible",
    "docker": "dockerfile",
    "containerfile": "dockerfile",
    "cloudinit": "cloud-init",
    "cloud-config": "cloud-init",
    "module": "modulefile",
    "lmod": "modulefile",
    "requirements.txt": "requirements",
    "pip": "requirements",
}


@app.command()
@with_option_groups
def export(
    kind: Annotated[
        str,
        typer.Option(
            "--format",
            "-f",
            metavar="FORMAT",
            help=f"One of {', '.join(FORMATS)}.",
            autocompletion=lambda: FORMATS,
        ),
    ],
    chosen: StackOptions,
    placement: PlacementOptions,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="URL|PATH",
            help="Where the target gets gpusetup: a git address, a wheel or a checkout. "
            "By default, where this copy came from.",
        ),
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="The target's mirror of NVIDIA's host.")
    ] = None,
    arch: options.Arch = None,
    offline: options.Offline = False,
    file: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it to FILE.")
    ] = None,
    yes: options.YesAlias = False,
    as_json: options.Json = False,
) -> None:
    """Print a Dockerfile, playbook, cloud-config, module or pip list.

    Without --system, it is for --user.
    """
    from gpusetup.export.installers import export_installer
    from gpusetup.export.modulefile import export_modulefile
    from gpusetup.export.requirements import export_requirements
    from gpusetup.export.source import source_for
    from gpusetup.operations.output_file import require_place

    kind = _format(kind)
    request = chosen.request(options.sources_of(mirror, None, offline), placement, arch=arch)
    if file and (file.is_dir() or not file.exists()):  # else it may well be /dev/stdout
        require_place(file, "FILE")
    with waiting("Working out the stack"):
        if kind == "requirements":
            made = export_requirements(request, source)
        elif kind == "modulefile":
            made = export_modulefile(request)
        else:
            made = export_installer(kind, request, source_for(source))
    if file:
        file.write_text(made.text, "utf-8")
    for note in [*made.notes, *([f"Wrote {file}."] if file else [])]:
        output.note(fitted(note, terminal_width(on_stderr=True)))
    stack = made.stack
    data = {"profile": stack.name, "scope": stack.scope, "versions": stack.versions}
    data |= {"architecture": stack.architecture}
    extra = {"format": kind, "source": made.source, "text": made.text, "notes": made.notes}
    output.finish(as_json, data | extra, "" if file else made.text.removesuffix("\n"))


def _format(text: str) -> str:
    from gpusetup.base.user_text import did_you_mean

    typed = text.strip().lower().replace("_", "-")
    if (kind := _SPELLINGS.get(typed, typed)) not in FORMATS:
        hint = did_you_mean(typed, FORMATS, f"The formats are {', '.join(FORMATS)}.")
        raise BadInput(f"There is no format {text[:100]!r}.", hint)
    return kind
