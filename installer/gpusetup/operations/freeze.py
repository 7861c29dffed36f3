"""`freeze`: a profile and its lock that rebuild a stack as it is now."""

import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

import tomli_w

from gpusetup.base import files, folders
from gpusetup.base.activity import waiting
from gpusetup.base.credentials import without_secrets
from gpusetup.base.errors import BadInput, Refused
from gpusetup.base.rendering import render
from gpusetup.base.units import listed
from gpusetup.catalog.document import Document
from gpusetup.catalog.loading import lock_beside
from gpusetup.catalog.locking import lock_to_write, previous_lock
from gpusetup.catalog.locks import lock_as_text, needed_parts, stored_lock
from gpusetup.catalog.profile_shortening import loaded, shortest_document
from gpusetup.catalog.resolve import complete_lock
from gpusetup.fetch.direct_url import path_in
from gpusetup.fetch.sources import Sources
from gpusetup.fetch.variables import variables_in
from gpusetup.install.choosing import Choice
from gpusetup.install.current.flattening import with_everything_in_profile
from gpusetup.install.current.recipe import Current, as_it_is_now, rekeyed
from gpusetup.install.planner import contents_of
from gpusetup.model.lock import Lock
from gpusetup.model.profile import Profile
from gpusetup.operations.output_file import require_place
from gpusetup.records import stacks
from gpusetup.records.recipe import RECIPE, Recipe, read_recipe
from gpusetup.records.stacks import Stack

_SECRET_NAME = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|(API|ACCESS)_?KEY)(_|$)", re.I)
_SHORTEST_SECRET = 6  # a shorter value is a switch
_ON_THIS_MACHINE = re.compile(r'file://[^\s"#@]+')


@dataclass(frozen=True)
class Frozen:
    stack: Stack
    current: Current
    profile: Profile  # as the file loads
    lock_path: Path
    changed: bool
    notes: list[str]


@waiting("Reading the stack, and locking its files")
def freeze(name: str | None, path: Path, offline: bool, confirm: Callable[[str], None]) -> Frozen:
    _require_name(path)
    require_place(path, "lab.toml")
    require_place(lock_beside(path), "lab.toml")
    previous_lock(lock_beside(path))  # refuses another program's
    stack = stacks.require_stack(name)
    lock_path = lock_to_write(lock_beside(path), stack.architecture)
    if (installed := read_recipe(stack.folder)) is None:
        raise Refused(
            f"{folders.tilde(stack.folder / RECIPE)} is missing or damaged.",
            "Install the stack from its profile or project again. Your packages and files stay.",
        )
    current = as_it_is_now(Choice(installed, stack.folder, ""), Sources(offline=offline))
    recipe = with_everything_in_profile(current.recipe)
    public, notes = _without_secret_variables(recipe.profile)
    description = public.description or contents_of(stack)
    whole = shortest_document(replace(public, description=description))
    document = json.loads(without_secrets(json.dumps(whole)))
    profile = loaded(document, path.name).on(stack.architecture)
    lock_text = lock_as_text(_lock_for(profile, recipe, offline))
    body = tomli_w.dumps(_with_relative_folders(document, path.parent))
    text = render("frozen.toml", stack=stack, file=path.name, lock=lock_path.name, body=body)
    changed = _write({lock_path: without_secrets(lock_text), path: text}, confirm)
    if document != whole or without_secrets(lock_text) != lock_text:
        notes.append("warning: a login or token was left out of an address. Put it in ~/.netrc.")
    notes += _about_needs(body + lock_text)
    notes += ["Install it with --kernel to have it in Jupyter."] if installed.kernel else []
    return Frozen(stack, current, profile, lock_path, changed, [*current.notes, *notes])


def _require_name(path: Path) -> None:
    if not path.name.isprintable():
        raise BadInput("The name after -o holds a control character.", "Choose another name.")
    if path.suffix != ".toml" and not path.is_dir():
        raise BadInput(f"-o {path} does not end in .toml.", "Give a name such as -o lab.toml")
    if not path.is_dir() and stacks.is_project(path):
        raise BadInput(f"{path.name} is the name of a project's file.", "Choose another name.")


def _without_secret_variables(profile: Profile) -> tuple[Profile, list[str]]:
    secret = [
        name
        for name, value in profile.environment.items()
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_SECRET
    ]
    kept = {name: value for name, value in profile.environment.items() if name not in secret}
    notes = [f"warning: left out the variable {name}, which may be a secret." for name in secret]
    return replace(profile, environment=kept), notes


def _lock_for(profile: Profile, recipe: Recipe, offline: bool) -> Lock:
    """For either scope. A --system stack has locked no toolkit."""
    there = rekeyed(replace(recipe, profile=profile))
    whole, source = there.whole_profile, recipe.profile.source
    if source and not stacks.is_project(source):
        whole = replace(whole, lock_files=(*whole.lock_files, lock_beside(source)))
    parts = tuple(dict.fromkeys((*needed_parts(whole, "user"), *needed_parts(whole, "system"))))
    known = {**stored_lock(whole, parts, there.lock).parts, **there.lock.parts}
    found = complete_lock(whole, Lock(known), parts, offline)
    return Lock({part: found.parts[part] for part in parts}, architecture=profile.architecture)


def _with_relative_folders(document: Document, top: Path) -> Document:
    """Those that travel with the file."""

    def relative(address: re.Match[str]) -> str:
        path = Path(os.path.realpath(path_in(address[0]) or "/"))
        if not path.is_relative_to(top.resolve()):
            return address[0]
        return f"./{quote(os.fsencode(path.relative_to(top.resolve())))}"

    python = dict(document.get("python") or {})
    for key in python.keys() & {"from_source", "local"}:
        python[key] = [re.sub(r"(?<![^ ])file://[^\s#]+", relative, each) for each in python[key]]
    return document | {"python": python} if python else document


def _about_needs(text: str) -> Iterator[str]:
    places = (path_in(address) for address in _ON_THIS_MACHINE.findall(text))
    if paths := list(dict.fromkeys(filter(None, places))):
        yield (
            f"warning: another machine needs {listed(paths, len(paths))} too, at the same path; "
            "or hand over a bundle."
        )
    for name in variables_in(text):
        yield f"warning: another machine must have {name} set."


def _write(texts: dict[Path, str], confirm: Callable[[str], None]) -> bool:
    contents = {path: text.encode() for path, text in texts.items()}
    new = {p: c for p, c in contents.items() if not p.exists() or p.read_bytes() != c}
    if taken := [folders.tilde(path) for path in new if path.exists()]:
        try:
            confirm(f"Replace {' and '.join(taken)}?")
        except Refused:
            hint = "Choose another name with -o, or replace it with --yes."
            raise Refused(f"{taken[-1]} is there already, and was left as it is.", hint) from None
    for path, content in new.items():
        files.write_atomically(path.resolve(), content)
    return bool(new)
