"""A recipe for another machine, which lacks this one's folders."""

from dataclasses import replace

from gpusetup.catalog.requirement import parse
from gpusetup.install.builds.folder import SourceFolder
from gpusetup.install.current.recipe import rekeyed
from gpusetup.model.profile import Profile
from gpusetup.records.recipe import Recipe


def without_local_folders(recipe: Recipe) -> tuple[Recipe, list[str]]:
    """Those of `python.local`, with a warning for each. What they require stays."""
    profile, added, whole = recipe.profile, recipe.added, recipe.whole_profile.python
    if not (profile.python and whole and whole.local):
        return recipe, []
    editable = [each for each in added.sources if each.is_editable]
    named = (*profile.python.packages, *added.packages)
    there = {each.name for each in map(parse, named) if each} | {s.name for s in added.sources}
    required = filter(None, (parse(text) for each in editable for text in each.requires))
    added = replace(
        added,
        packages=(*added.packages, *(str(each) for each in required if each.name not in there)),
        removed=(*added.removed, *(each.name for each in editable)),
        sources=tuple(each for each in added.sources if not each.is_editable),
    )
    profile = replace(profile, python=replace(profile.python, local=()))
    notes = [_about_local(entry, profile.name) for entry in whole.local]
    return rekeyed(replace(recipe, profile=profile, added=added)), notes


def without_folders(recipe: Recipe) -> Recipe:
    """Also those of `python.from_source`, for a recipe with no additions."""
    recipe = without_local_folders(recipe)[0]
    if (python := recipe.profile.python) is None:
        return recipe
    kept = tuple(entry for entry in python.from_source if not _folder_in(entry))
    profile = replace(recipe.profile, python=replace(python, from_source=kept))
    return rekeyed(replace(recipe, profile=profile))


def about_folders(profile: Profile, name_there: str) -> list[str]:
    """A warning for each that `without_folders` leaves out."""
    if (python := profile.python) is None:
        return []
    return [_about_local(entry, name_there) for entry in python.local] + [
        f"warning: {folder.path} is left out. Copy it to the other machine, and there: "
        f"gpusetup add --profile {name_there} PATH"
        for folder in filter(None, map(_folder_in, python.from_source))
    ]


def _folder_in(entry: str) -> SourceFolder | None:
    location = entry.partition(" @ ")[2]
    return SourceFolder.named(location) if location.startswith("file:") else None


def _about_local(entry: str, name: str) -> str:
    folder = SourceFolder.named(entry)
    return (
        f"warning: the folder {folder.path} is left out. Copy it to the other machine, and there: "
        f"gpusetup run --profile {name} -- pip install --no-deps --no-build-isolation "
        f"{'-e ' if folder.editable else ''}FOLDER"
    )
