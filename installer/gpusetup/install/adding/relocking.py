"""The lock of a stack whose additions have changed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from gpusetup.base.activity import activity
from gpusetup.base.errors import Refused
from gpusetup.catalog.conda_wishes import wishes_of
from gpusetup.catalog.locks import inputs_digest, stored_lock
from gpusetup.catalog.pylock import Resolution
from gpusetup.model.lock import WHEELS, Lock, LockedFile, LockPart
from gpusetup.records.recipe import Recipe


def resolve_again(
    recipe: Recipe,
    present: Mapping[str, str],
    free: Collection[str],
    offline: bool,
    preferred: Sequence[str] = (),
) -> Resolution:
    """`recipe` has the new additions, and still the old lock. `preferred` may be given up."""
    if offline:
        raise Refused("That needs the package index, and --offline forbids asking it.")
    from gpusetup.catalog.newest import resolve_newest

    unpinned = replace(recipe, added=replace(recipe.added, versions=tuple(preferred)))
    with activity("Resolving versions"):
        found = resolve_newest(unpinned.whole_profile, present, free)
    before = {(file.name, file.version): file for file in recipe.lock.files(WHEELS)}
    # The index may have gained another file of a version since, which is no reason to change.
    files = (before.get((file.name, file.version)) or _marked(file) for file in found.files)
    return found._replace(files=tuple(files))


def with_wheels(recipe: Recipe, earlier: Recipe, wheels: Resolution) -> Recipe:
    """`recipe` has the new additions. Its other parts stay locked as they were, where they can."""
    kept = {text.partition("==")[0] for text in recipe.added.versions}
    before = {(file.name, file.version) for file in earlier.lock.files(WHEELS)}
    chosen = (f for f in wheels.files if f.name in kept or (f.name, f.version) not in before)
    versions = tuple(f"{file.name}=={file.version}" for file in chosen)
    recipe = replace(recipe, added=replace(recipe.added, versions=versions))
    part = LockPart(inputs_digest(recipe.whole_profile, WHEELS), *wheels)
    recipe = replace(recipe, lock=replace(earlier.lock, parts={**earlier.lock.parts, WHEELS: part}))
    profile, parts = recipe.whole_profile, dict(recipe.lock.parts)
    if "conda" in parts and _asked_of_conda(recipe) == _asked_of_conda(earlier):
        parts["conda"] = replace(parts["conda"], inputs=inputs_digest(profile, "conda"))
    return replace(
        recipe, lock=stored_lock(replace(profile, lock_files=()), recipe.lock_parts, Lock(parts))
    )


def _marked(file: LockedFile) -> LockedFile:
    return file if file.build or file.file.endswith(".whl") else replace(file, build="plain")


def _asked_of_conda(recipe: Recipe) -> object:
    numpy = [file.version for file in recipe.lock.files(WHEELS) if file.name == "numpy"]
    return wishes_of(recipe.whole_profile, recipe.lock), numpy
