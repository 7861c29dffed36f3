"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from gpusetup.base.errors import BadInput
from gpusetup.fetch.sources import Sources
from gpusetup.model.architectures import ARCHITECTURES


def profile_names(incomplete: str) -> list[str]:
    from gpusetup.catalog.names import known_names

    known = dict.fromkeys([*stack_names(incomplete), *known_names()])
    return [name for name in known if name.startswith(incomplete)]


def stack_names(incomplete: str) -> list[str]:
    from gpusetup.records.stacks import installed_stacks

    return [stack.name for stack in installed_stacks() if stack.name.startswith(incomplete)]


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer the confirmation with yes.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be done, and stop.")]
Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="The whole plan, with commands and the rc diff.")
]
AlwaysVerbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="This command always shows its whole plan.")
]
Resolve = Annotated[
    bool,
    typer.Option("--resolve", help="Use the network for exact versions and sizes."),
]
# For a script that passes --user as its own default, so that the plan says whose choice that was.
ScopeSetBy = Annotated[str | None, typer.Option("--scope-set-by", hidden=True)]
ProfileName = Annotated[
    str | None,
    typer.Option(
        "--profile",
        "-p",
        metavar="NAME|FILE",
        help="A stack, a name from `gpusetup profiles`, or a TOML file.",
        autocompletion=profile_names,
    ),
]
# So that habits from the other commands carry over.
ProfileAlias = Annotated[str | None, typer.Option("--profile", "-p", hidden=True)]
YesAlias = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]
System = Annotated[
    bool, typer.Option("--system", help="Put CUDA and cuDNN on the system. Needs sudo.")
]
User = Annotated[bool, typer.Option("--user", help="Keep everything in your home. Needs no root.")]
Gpu = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|CAPABILITY",
        help="The target's GPU, such as 'RTX 4090' or 8.9, if not here. Commas join several.",
    ),
]
DriverVersion = Annotated[
    str | None, typer.Option(metavar="VERSION", help="The target's driver, if not this machine's.")
]
Arch = Annotated[
    str | None,
    typer.Option(
        metavar="x86_64|aarch64",
        help="The target's processor, if not this machine's. A GPU such as GH200 implies aarch64.",
        autocompletion=lambda: ARCHITECTURES,
    ),
]
Force = Annotated[bool, typer.Option("--force", help="Go on although the stack does not fit.")]
Mirror = Annotated[
    str | None,
    typer.Option(
        metavar="URL", envvar="GPUSETUP_MIRROR", help="Replaces scheme and host of NVIDIA's URLs."
    ),
]
Offline = Annotated[bool, typer.Option("--offline", help="Never use the network.")]
From = Annotated[
    Path | None,
    typer.Option("--from", metavar="DIR|BUNDLE", help="Take files from a folder or a bundle."),
]
Project = Annotated[
    Path | None,
    typer.Option(
        "--for",
        "-r",
        metavar="DIR|FILE",
        help="A project's own stack, from its folder or from one list of its packages.",
    ),
]
Cpu = Annotated[bool, typer.Option("--cpu", help="The same versions, without CUDA.")]
Prefix = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Make a stack in DIR that other users can use.")
]
AllUsers = Annotated[
    bool, typer.Option("--all-users", help="Make it everyone's default, through /etc/profile.d.")
]
Kernel = Annotated[bool, typer.Option("--kernel", help="Register it as a Jupyter kernel.")]
Nvcc = Annotated[
    bool, typer.Option("--nvcc", help="Add the CUDA compiler of the stack's own release.")
]
NoNvcc = Annotated[
    bool, typer.Option("--no-nvcc", help="Do without it, even for a project with CUDA code.")
]
KeepOld = Annotated[bool, typer.Option("--keep-old", help="With --system: purge no older CUDA.")]
NoModifyShell = Annotated[bool, typer.Option("--no-modify-shell", help="Leave rc files alone.")]
WithDriver = Annotated[
    bool, typer.Option("--with-driver", help="Also install the distribution's NVIDIA driver.")
]


def scope_of(system: bool, user: bool) -> str | None:
    if system and user:
        raise BadInput("--system and --user exclude each other.", "Give one of them.")
    return "system" if system else "user" if user else None


def sources_of(mirror: str | None, source: Path | None, offline: bool) -> Sources:
    if source is not None and not source.exists():
        raise BadInput(f"--from {source}: there is no such folder or bundle.")
    source = source and source.absolute()
    folder, bundle = (source, None) if source is None or source.is_dir() else (None, source)
    return Sources(mirror or None, folder, bundle, offline)
