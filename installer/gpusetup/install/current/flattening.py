"""A recipe whose profile says it all, for a machine that gets only the profile and the lock."""

from dataclasses import replace

from gpusetup.catalog.added_packages import with_additions, with_packages
from gpusetup.catalog.compiler import with_nvcc
from gpusetup.install.current.recipe import rekeyed
from gpusetup.model.additions import NO_ADDITIONS
from gpusetup.records.recipe import Recipe


def with_additions_in_profile(recipe: Recipe) -> Recipe:
    """--kernel and --nvcc stay options. The versions that were chosen are left to the lock."""
    profile, chosen = with_additions(recipe.profile, recipe.added), recipe.added.versions
    if python := profile.python:
        prefer = tuple(bound for bound in python.prefer if bound not in chosen)
        profile = replace(profile, python=replace(python, prefer=prefer))
    if profile.cuda and recipe.builds_for_gpus and recipe.build_for:
        profile = replace(profile, cuda=replace(profile.cuda, build_for=recipe.build_for))
    return rekeyed(replace(recipe, profile=profile, added=NO_ADDITIONS))


def with_everything_in_profile(recipe: Recipe) -> Recipe:
    recipe = with_additions_in_profile(recipe)
    profile = with_packages(recipe.profile, ["ipykernel"]) if recipe.kernel else recipe.profile
    if (cuda := recipe.whole_profile.cuda) and cuda.nvcc:
        profile = with_nvcc(profile)
    return rekeyed(replace(recipe, profile=profile, kernel=False, nvcc=False))
