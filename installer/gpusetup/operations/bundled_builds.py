"""The wheels that were built here, for a bundle: a lab builds once."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from gpusetup.base.errors import Refused
from gpusetup.base.units import listed
from gpusetup.fetch import built_wheels
from gpusetup.install.builds.wanted import DIGEST_MARK, SourceBuild, builds_of
from gpusetup.install.current.packages import PipChanges
from gpusetup.records.recipe import Recipe


def with_contents_named(recipe: Recipe) -> Recipe:
    """A folder's contents are part of its wheel's key, and the other machine lacks the folder."""
    if (python := recipe.profile.python) is None:
        return recipe
    named = {
        f"{build.name} @ {build.source}": f"{DIGEST_MARK}{build.contents}"
        for build in builds_of(recipe)
        if build.path and os.path.exists(build.path)
    }
    entries = tuple(entry + named.get(entry, "") for entry in python.from_source)
    python = replace(python, from_source=entries)
    return replace(recipe, profile=replace(recipe.profile, python=python))


def built_wheels_of(recipe: Recipe, changes: PipChanges) -> tuple[dict[str, Path], list[str]]:
    """By their names in the bundle; and notes."""
    from_pip = {each.name for each in changes.installed}
    wheels, held, notes = {}, [], []
    for build in builds_of(recipe):
        if (wheel := built_wheels.find(build.key)) and built_wheels.is_intact(wheel):
            wheels[built_wheels.member_of(build.key, wheel)] = wheel
            held.append(build)
            continue
        command = _to_build(build, recipe, build.name in from_pip)
        if isinstance(build.source, str):
            raise Refused(
                f"A bundle holds {build.name} only as a wheel, and gpusetup has built none for "
                "this stack.",
                f"Run `{command}`, then bundle again.",
            )
        notes.append(
            f"warning: {build.name} is there only as source, so each machine builds it, and may "
            f"need the network for that. To build it once, run `{command}` and bundle again."
        )
    if held:
        gpus = listed(gpu for build in held for gpu in build.gpus)
        target = f", for compute capability {gpus}" if gpus else ""
        notes.insert(0, f"Holds what was built here{target}: {listed(b.name for b in held)}.")
    return wheels, notes


def _to_build(build: SourceBuild, recipe: Recipe, is_from_pip: bool) -> str:
    profile, source = recipe.profile, build.source
    gpu = ["--gpu", *build.gpus] if len(build.gpus) == 1 else []
    if is_from_pip or any(each.name == build.name for each in recipe.added.sources):
        what = source if isinstance(source, str) else f"{source.name}=={source.version}"
        words = ["add", "--profile", profile.name, *gpu, str(build.path or what)]
    else:
        is_file = profile.source and profile.source.suffix == ".toml"
        words = ["install", "--profile", str(profile.source) if is_file else profile.name, *gpu]
    return shlex.join(["gpusetup", *words])
