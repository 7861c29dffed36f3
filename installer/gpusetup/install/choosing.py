"""From a request to a recipe: which profile, in which scope, in which folder."""

import os
import re
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from gpusetup.base import folders, privilege
from gpusetup.base.errors import BadInput, Refused
from gpusetup.base.units import listed
from gpusetup.base.versions import major_of, older
from gpusetup.catalog import names
from gpusetup.catalog.loading import with_ptxas
from gpusetup.catalog.lock_paths import existing_lock
from gpusetup.catalog.locks import needed_parts, read_lock, stored_lock
from gpusetup.catalog.select import select_profile, without_cuda
from gpusetup.catalog.stack_names import stack_name
from gpusetup.install.architecture import require_bundle_for, require_lock_for
from gpusetup.install.fitness import require_files
from gpusetup.install.request import Request
from gpusetup.model.additions import NO_ADDITIONS
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile
from gpusetup.records import stacks
from gpusetup.records.manifest import MANIFEST
from gpusetup.records.recipe import RECIPE, Recipe, read_recipe

EVERYONES_PREFIX = Path("/opt/gpusetup")
PROJECT_LOCK = "gpusetup.lock"


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    folder: Path
    why_scope: str
    backup: Path | None = None
    # For the plan. The profile's own notes are stored with the stack, and these are not.
    notes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()  # from resolving


def choose(request: Request) -> Choice:
    bundled = _bundled(request)
    profile = _profile(request, bundled).on(request.target.architecture)
    if not (bundled and profile is bundled.profile):  # a bundle has only its own files
        profile = with_ptxas(profile)
    if request.cpu:
        profile = without_cuda(profile)
    notes: tuple[str, ...] = ()
    if not bundled and profile.source and stacks.is_project(profile.source):
        path = project_lock_path(profile.source)
        profile = replace(profile, lock_files=(path, *profile.lock_files))
        notes = _about_lock(path, profile)
    require_files(profile, request)
    require_lock_for(profile)
    folder = _folder(request, profile.name)
    installed = read_recipe(folder)
    record = installed or stacks.read_stack(folder)
    scope, why = _scope(request, profile, record.scope if record else None, bundled)
    if request.kernel and profile.python is None:
        raise BadInput(f"{profile.name} has no Python, so it cannot be a Jupyter kernel.")
    known = [recipe for recipe in (bundled, installed) if recipe]
    keeps_nvcc = any(each.nvcc for each in known) and not request.no_nvcc
    if request.no_nvcc and profile.cuda:
        profile = replace(profile, cuda=replace(profile.cuda, nvcc=False))
    recipe = Recipe(
        profile,
        Lock(),
        scope,
        kernel=request.kernel or any(r.kernel for r in known),
        nvcc=request.nvcc or (bool(profile.cuda) and keeps_nvcc),
        added=next((r.added for r in known if r.added != NO_ADDITIONS), NO_ADDITIONS),
        build_for=gpus_to_build_for(request, profile, installed, bundled),
    )
    extra = Lock({name: part for r in reversed(known) for name, part in r.lock.parts.items()})
    recipe = with_stored_lock(recipe, extra)
    if request.no_nvcc:
        _require_no_need_of_nvcc(recipe)
    return Choice(recipe, folder, why, notes=notes)


def choose_to_install(request: Request) -> Choice:
    """Unlike a plan, this may use the network to learn what a project needs."""
    choice = choose(request)
    if request.project and not (choice.recipe.is_locked or request.sources.offline):
        is_new = not (project_lock_path(request.project).exists() or read_recipe(choice.folder))
        if learn_repositories(choice.recipe.profile, anew=is_new):
            return choose(request)
    return choice


def learn_repositories(profile: Profile, anew: bool) -> bool:
    """Says whether the project's profile has to be made again."""
    from gpusetup.fetch.repositories import PREFIX
    from gpusetup.projects.repositories import read_repositories

    assert profile.source and profile.python, "it is a project's"
    entries = (*profile.python.packages, *profile.python.prefer, *profile.python.from_source)
    return any(PREFIX in each for each in entries) and read_repositories(profile.source, anew)


def _require_no_need_of_nvcc(recipe: Recipe) -> None:
    compiled = [file.name for file in recipe.lock.files(WHEELS) if file.build == "cuda"]
    if compiled := compiled + [each.name for each in recipe.added.sources]:
        raise BadInput(
            f"{recipe.profile.name} keeps its compiler, to build {listed(compiled)}.",
            "Take that out with `gpusetup remove`, or leave out --no-nvcc.",
        )


def with_stored_lock(recipe: Recipe, extra: Lock) -> Recipe:
    parts = recipe.lock_parts
    recipe = replace(recipe, lock=stored_lock(recipe.whole_profile, parts, extra))
    # The wheels may turn out to need nvcc.
    return with_stored_lock(recipe, extra) if set(recipe.lock_parts) > set(parts) else recipe


def gpus_to_build_for(
    request: Request, profile: Profile, installed: Recipe | None, bundled: Recipe | None = None
) -> tuple[str, ...]:
    """A login node's own GPU must not undo what was built for the cluster's."""
    here = request.target.capabilities
    if request.other_machine and here:
        return here
    if installed and installed.build_for:
        return installed.build_for
    given = (bundled and bundled.build_for) or (profile.cuda.build_for if profile.cuda else ())
    return given if all(runs_code_for(gpu, given) for gpu in here) else here


def runs_code_for(gpu: str, capabilities: Iterable[str]) -> bool:
    return any(major_of(each) == major_of(gpu) and not older(gpu, each) for each in capabilities)


def project_lock_path(project: Path) -> Path:
    return stacks.project_folder(project.expanduser().resolve()) / PROJECT_LOCK


def installed_for_project(request: Request) -> Recipe | None:
    from gpusetup.projects.profile import project_stack_name

    assert request.project, "it is asked only of a project"
    path = request.project.expanduser().resolve()
    return read_recipe(_folder(request, project_stack_name(path)))


def project_date(lock: Lock | None, installed: Recipe | None) -> str | None:
    """Once a project has been dated, the user's own commits do not move it to later releases."""
    python = installed.profile.python if installed else None
    return (lock.project_date if lock else None) or (python.resolve_before if python else None)


def project_profile(request: Request, date: str | None) -> Profile:
    from gpusetup.projects.profile import moved_to, profile_for_project

    assert request.project, "it is asked only of a project"
    profile = profile_for_project(
        request.project, request.target, request.cpu, date, not request.no_nvcc
    )
    if request.profile is not None:
        profile = moved_to(profile, select_profile(request.profile, request.target).name)
    return with_ptxas(profile)


def _about_lock(path: Path, profile: Profile) -> tuple[str, ...]:
    if not (found := existing_lock(path, profile.architecture)):
        return ()
    parts = needed_parts(profile, "user")
    if len(stored_lock(replace(profile, lock_files=(path,)), parts).parts) == len(parts):
        return ()
    return (
        f"warning: {folders.tilde(found)} no longer covers this stack: the project has changed, or "
        "it was locked for another machine. `gpusetup lock` writes it again.",
    )


def _bundled(request: Request) -> Recipe | None:
    if request.sources.bundle is None:
        return None
    from gpusetup.records.bundle import Bundle

    recipe = Bundle(request.sources.bundle).recipe
    require_bundle_for(request.target, request.sources.bundle, recipe.profile)
    return recipe


def _profile(request: Request, bundled: Recipe | None) -> Profile:
    if request.project:
        path = existing_lock(project_lock_path(request.project), request.target.architecture)
        lock = read_lock(path) if path else None
        return project_profile(request, project_date(lock, installed_for_project(request)))
    text = request.profile
    if bundled and (text is None or stack_name(text) == bundled.profile.name):
        return bundled.profile
    if text is not None and (names.is_path(text) or names.is_reserved(text)):
        return select_profile(text, request.target)
    stack = stacks.find_stack(text) if text else stacks.current_stack()
    if folder := stacks.damaged_stack(text) or (stack and stack.folder):
        return _profile_of(folder, request)
    return select_profile("auto" if text is None else text, request.target)


def _profile_of(folder: Path, request: Request) -> Profile:
    """An installed stack follows its file or the catalogue; a project's stays as it was chosen."""
    recipe = read_recipe(folder)
    source = recipe.profile.source if recipe else None
    if source is None and names.is_reserved(folder.name):
        return select_profile(folder.name, request.target)
    if recipe is None:
        raise BadInput(
            f"{folders.tilde(folder / RECIPE)} is missing or damaged.",
            "Install the stack from its profile or project again, with --profile FILE or "
            "--for DIR. Your packages and files stay.",
        )
    if source and not stacks.is_project(source) and source.is_file():
        profile = select_profile(str(source), request.target)
        if profile.name == folder.name:
            return profile
    return recipe.profile


def _folder(request: Request, name: str) -> Path:
    prefix = request.prefix or (EVERYONES_PREFIX if request.all_users else None)
    if prefix:
        folder = Path(os.path.realpath(prefix)) / name
    else:
        # Somebody else's shared stack is not ours to change, unless it is the one that is meant.
        known = [*(stack.folder for stack in stacks.installed_stacks()), *stacks.damaged_stacks()]
        same = (folder for folder in known if folder.name == name)
        mine = (folder for folder in same if os.access(folder, os.W_OK) or request.profile is None)
        folder = next(mine, stacks.own_folder() / name)
    if not str(folder).isprintable() or re.search(r":|\$[\w{]", str(folder)):
        raise BadInput(
            f"A stack cannot live in {str(folder)!r}: a colon or $NAME would break its paths.",
            "Choose another folder with --prefix or XDG_DATA_HOME.",
        )
    marks = (stacks.RECORD, RECIPE, MANIFEST, *(f"{tree}/{MANIFEST}" for tree in stacks.TREES))
    in_use = os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir()))
    if prefix and in_use and not any((folder / mark).exists() for mark in marks):
        raise Refused(f"{folder} is there already, and is not a stack.", "Choose another --prefix.")
    return folder


def _scope(
    request: Request, profile: Profile, installed: str | None, bundled: Recipe | None
) -> tuple[str, str]:
    if profile.cuda is None or profile.cuda.in_wheels:
        return "user", "it has no toolkit to put on the system"
    if request.scope and request.scope_set_by:
        return request.scope, f"that is {request.scope_set_by}'s default"
    if request.scope:  # perhaps by an exported file or a fleet's playbook
        return request.scope, f"--{request.scope} was given"
    if installed:
        return installed, "it is installed so already"
    if bundled and bundled.scope:
        return bundled.scope, "the bundle was made for it"
    if request.prefix or request.all_users or request.project:
        return "user", "this stack is to be self-contained"
    if privilege.is_admin():
        return "system", f"you {'are root' if os.getuid() == 0 else 'may use sudo'}; or pass --user"
    return "user", "you are not in the sudo, wheel or admin group"


def resolved(choice: Choice, offline: bool) -> Choice:
    if (recipe := choice.recipe).is_locked:
        return choice
    from gpusetup.base.activity import activity
    from gpusetup.catalog.resolve import complete_lock

    with nullcontext() if offline else activity("Resolving versions"):
        while not recipe.is_locked:  # again where the wheels turn out to need nvcc
            profile, parts = recipe.whole_profile, recipe.lock_parts
            known = replace(
                recipe.lock, parts={**stored_lock(profile, parts).parts, **recipe.lock.parts}
            )
            recipe = replace(recipe, lock=complete_lock(profile, known, parts, offline))
    return replace(choice, recipe=recipe)
