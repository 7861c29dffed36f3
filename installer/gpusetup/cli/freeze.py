"""`freeze`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from gpusetup.cli import options, output

app = typer.Typer()


@app.command()
def freeze(
    file: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE.toml", help="The profile to write, beside its lock."
        ),
    ],
    profile: Annotated[
        str | None,
        typer.Option(
            "--profile",
            "-p",
            metavar="NAME",
            help="An installed stack. By default, the current one.",
            autocompletion=options.stack_names,
        ),
    ] = None,
    offline: options.Offline = False,
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Write a profile and lock that rebuild a stack as it is now."""
    from gpusetup.cli.terminal import Terminal
    from gpusetup.operations import freeze as operation

    path = file.expanduser().absolute()
    frozen = operation.freeze(profile, path, offline, Terminal(yes).confirm)
    changes, lock = frozen.current.changes, file.with_name(frozen.lock_path.name)
    data = {
        "profile": frozen.stack.name,
        "name": frozen.profile.name,
        "versions": frozen.profile.versions,
        "path": path,
        "lock": frozen.lock_path,
        "changed": frozen.changed,
        "added": {each.name: each.version for each in changes.added},
        "replaced": {each.name: each.version for each in changes.replaced},
        "removed": changes.removed,
        "left_out": frozen.current.left_out,
        "notes": frozen.notes,
    }
    install = f"gpusetup install --profile {shlex.quote(str(file))}"
    lines = [
        f"Wrote {file} and {lock}: {frozen.stack.name} as it is now."
        if frozen.changed
        else f"{file} and {lock} already describe {frozen.stack.name} as it is now.",
        *frozen.notes,
        f"To build it, as {frozen.profile.name}: {install}",
    ]
    output.finish(as_json, data, output.printable("\n".join(lines)))
