"""Playbooks, Dockerfiles and cloud-configs. Each writes three files, and runs two commands.

The files are the profile, its lock, and a script that sets gpusetup up. The commands are that
script and `gpusetup install`.
"""

import shlex
from dataclasses import replace
from pathlib import Path

from gpusetup.base.credentials import without_secrets
from gpusetup.base.errors import BadInput
from gpusetup.export.document import Export, render
from gpusetup.export.embedding import Embedded, embed
from gpusetup.export.source import CHECKOUT_FILES, CHECKOUT_FOLDERS, ToolSource
from gpusetup.install.choosing import EVERYONES_PREFIX
from gpusetup.install.current.flattening import with_additions_in_profile
from gpusetup.install.current.recipe import as_it_is_now, choose_installed
from gpusetup.install.fitness import fit_notes, require_fit
from gpusetup.install.layout import Layout
from gpusetup.install.local.elsewhere import about_folders, without_folders
from gpusetup.install.request import Request
from gpusetup.install.stack_record import planned_stack

# Below /usr/local, or below ~/.local for a playbook that needs no root.
FILES = "share/gpusetup"
SYSTEM_TOP = "/usr/local"


def export_installer(kind: str, request: Request, source: ToolSource) -> Export:
    # An image or a new machine has no particular user.
    request = replace(request, all_users=request.all_users or kind != "ansible")
    _check(kind, request)
    here = replace(request, scope=request.scope or "user", prefix=None, all_users=False)
    choice, notes = choose_installed(here), []
    if request.other_machine:
        fit = require_fit(choice.recipe.profile, request)
        notes = fit_notes(fit, choice.recipe.profile)
    current = as_it_is_now(choice, request.sources)
    recipe = with_additions_in_profile(current.recipe)
    embedded = embed(without_folders(recipe))
    left_out = about_folders(recipe.profile, embedded.recipe.profile.name)
    recipe = embedded.recipe
    stack = planned_stack(
        Layout(recipe, (request.prefix or EVERYONES_PREFIX) / recipe.profile.name)
    )
    tool = f"lib/gpusetup/from-{source.digest}"
    text = render(
        kind,
        stack,
        profile_text=embedded.profile_text,
        lock_text=embedded.lock_text,
        setup_text=render("setup.sh", stack, tool=tool, needs_git=_needs_git(embedded, source)),
        options=_install_options(kind, request, embedded),
        as_root=recipe.scope == "system" or bool(request.prefix) or request.all_users,
        purges=recipe.scope == "system" and not request.keep_old,
        source=source,
        checkout_files=CHECKOUT_FILES,
        checkout_folders=CHECKOUT_FOLDERS,
        top=SYSTEM_TOP,
        files=FILES,
        tool=tool,
    )
    notes += [*choice.recipe.profile.notes, *current.notes, *left_out]
    notes += _source_notes(kind, source, stack.name)
    notes += [f"warning: the target must have {url} too." for url in embedded.local_files]
    notes += [f"warning: the target must have {name} set." for name in embedded.variables]
    mirror = request.sources.mirror or ""
    if embedded.had_secret or source.had_secret or without_secrets(mirror) != mirror:
        notes.append(
            "warning: a login or token was left out of an address. Give it to the target in "
            "~/.netrc, or through a git credential helper."
        )
    return Export(stack, text, str(source.path or source.address), notes)


def _check(kind: str, request: Request) -> None:
    prefix = request.prefix or Path("/")
    if not (prefix.is_absolute() and str(prefix).isprintable()) or {":", "$"} & {*str(prefix)}:
        raise BadInput(
            f"--prefix {str(prefix)!r} is a folder of another machine, and goes on its PATH.",
            "Give it from /, with no colon, $ or line end.",
        )
    if kind == "dockerfile" and request.with_driver:
        raise BadInput("A container uses its host's driver.", "Leave out --with-driver.")


def _needs_git(embedded: Embedded, source: ToolSource) -> bool:
    return source.is_git or "git+" in embedded.lock_text + embedded.profile_text


def _install_options(kind: str, request: Request, embedded: Embedded) -> list[str]:
    flags = {
        "--all-users": request.all_users,
        "--kernel": embedded.recipe.kernel,
        "--nvcc": embedded.recipe.nvcc,
        "--keep-old": request.keep_old,
        "--with-driver": request.with_driver,
        "--force": request.force,
    }
    values = {"--prefix": request.prefix, "--mirror": without_secrets(request.sources.mirror or "")}
    # A host is checked against its own GPU, but a build sees none.
    if kind == "dockerfile" and request.other_machine:
        values["--gpu"] = next(iter(request.target.capabilities), None)
        values["--driver-version"] = request.target.driver
    return [
        f"--{embedded.recipe.scope}",
        "--yes",
        *(flag for flag, wanted in flags.items() if wanted),
        *(f"{option}={value}" for option, value in values.items() if value),
    ]


def _source_notes(kind: str, source: ToolSource, name: str) -> list[str]:
    if source.path is None:
        return []
    context = shlex.quote(str(source.path if source.is_folder else source.path.parent))
    how = {
        "ansible": "Run the playbook here, and it copies that to the hosts",
        "dockerfile": f"Build with `docker build -t {name} -f Dockerfile {context}`",
        "cloud-init": "The new machine must have that path, in its image or on a mounted disk",
    }[kind]
    gone = "" if source.path.exists() else ", which is no longer there"
    warning = "warning: " if gone or kind == "cloud-init" else ""
    return [f"{warning}gpusetup comes from {source.path}{gone}. {how}; or give --source URL."]
