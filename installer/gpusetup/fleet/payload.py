"""The files that the role sends to hosts. They are made once, on the controller."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.errors import BadInput
from gpusetup.catalog import names
from gpusetup.catalog.select import select_profile
from gpusetup.catalog.stack_names import stack_name
from gpusetup.fetch.bundle_archive import PORTABLE, SETUP
from gpusetup.fetch.sources import Sources
from gpusetup.install.choosing import choose_to_install, resolved
from gpusetup.install.request import Request
from gpusetup.portable import archive
from gpusetup.records.bundle import ANY_SCOPE, Bundle, write_bundle
from gpusetup.records.recipe import Recipe

_CORE = "core.tar.gz"


@dataclass(frozen=True)
class Payload:
    copy: str  # the name of this gpusetup's folder on a host
    setup: Path
    archive: Path
    core: Path
    bundle: Path | None
    recipe: Path | None  # a bundle with no files: enough to plan
    stack: str | None  # the stack that a file of the controller's stands for
    token: str  # tells one run from the next


def prepare(action: str, request: Request) -> Payload:
    if request.sources.folder:
        raise BadInput(
            f"{request.sources.folder} is a folder, and only a bundle can be sent to hosts.",
            "Make one of it: gpusetup bundle --from DIR -o FILE",
        )
    bundle = Bundle(request.sources.bundle) if request.sources.bundle else None
    if bundle and action in ("install", "undo"):
        bundle.verify()
    is_file = request.profile is not None and names.is_path(request.profile)
    recipe = _recipe(request, bundle, is_file) if action == "install" else None
    stack = stack_name(request.profile) if request.profile and is_file else None
    if bundle and action == "uninstall" and not request.profile:
        stack = bundle.recipe.profile.name
    kit = _kit(bundle, request.sources)
    places = kit / SETUP, kit / PORTABLE, kit / _CORE
    return Payload(kit.name, *places, request.sources.bundle, recipe, stack, secrets.token_hex(8))


def _recipe(request: Request, bundle: Bundle | None, is_file: bool) -> Path | None:
    if bundle:
        _require_match(bundle, request)
        return _stored(bundle.recipe, _place_of(bundle.recipe))
    if not (is_file or request.project):
        select_profile(request.profile or "auto", request.target)  # a typo stops here
        return None
    # Under an empty prefix, so that the controller's own stacks have no say.
    with archive.workplace() as nowhere:
        choice = choose_to_install(replace(request, scope="user", prefix=nowhere))
    # It is resolved once and kept: every host gets the same versions, on a second run too.
    if (place := _place_of(choice.recipe)).exists():
        return place
    recipe = resolved(choice, request.sources.offline).recipe
    return _stored(recipe if request.project else replace(recipe, scope=ANY_SCOPE), place)


def _require_match(bundle: Bundle, request: Request) -> None:
    recipe = bundle.recipe
    name, cuda = recipe.profile.name, recipe.profile.cuda
    asked = stack_name(request.profile, [name]) if request.profile else name
    suffix = names.CPU_SUFFIX if request.cpu else ""
    if request.project or name not in (asked, asked + suffix):
        raise BadInput(
            f"{bundle.path} holds {name}, not {request.project or request.profile}.",
            "Name no profile, or make a bundle of that one.",
        )
    if cuda and not cuda.in_wheels and request.scope not in (None, recipe.scope):
        raise BadInput(
            f"{bundle.path} was made for --{recipe.scope}.",
            f"Make one with `gpusetup bundle --{request.scope}`.",
        )


def _place_of(recipe: Recipe) -> Path:
    return folders.cache() / "fleet" / f"recipe-{files.digest_of(recipe.to_json())[:16]}.tar"


def _stored(recipe: Recipe, place: Path) -> Path:
    if not place.exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        with archive.workplace() as work:
            write_bundle(work / place.name, recipe, [], {})
            (work / place.name).replace(place)
    return place


def _kit(bundle: Bundle | None, sources: Sources) -> Path:
    """A folder with the portable gpusetup in its forms. A bundle's own needs no network."""
    own = None if bundle else archive.portable_archive(sources)
    sha256 = bundle.sha256_of(PORTABLE) if bundle else files.sha256_of(str(own))
    kit = folders.cache() / "fleet" / sha256[:12]
    if not all((kit / name).exists() for name in (PORTABLE, _CORE, SETUP)):
        with archive.workplace() as work:
            if bundle:
                bundle.extract(PORTABLE, work / PORTABLE)
            else:
                (work / PORTABLE).hardlink_to(str(own))
            archive.write_core(work / PORTABLE, work / _CORE)
            (work / SETUP).write_text(archive.setup_script(sha256))
            kit.mkdir(parents=True, exist_ok=True)
            for made in work.iterdir():
                made.replace(kit / made.name)
    return kit
