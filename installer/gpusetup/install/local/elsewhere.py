"""A recipe for another machine, which lacks this one's folders."""

from dataclasses import replace

from gpusetup.install.local.folder import SourceFolder
from gpusetup.records.recipe import Recipe


def without_local_folders(recipe: Recipe) -> tuple[Recipe, list[str]]:
    """With a warning for each that is left out."""
    profile = recipe.profile
    if not (profile.python and profile.python.local):
        return recipe, []
    notes = [
        f"warning: the folder {each.path} is left out. Copy it to the other machine, and there: "
        f"gpusetup run --profile {profile.name} -- pip install --no-deps --no-build-isolation "
        f"{'-e ' if each.editable else ''}FOLDER"
        for each in map(SourceFolder.named, profile.python.local)
    ]
    profile = replace(profile, python=replace(profile.python, local=()))
    return replace(recipe, profile=profile), notes
