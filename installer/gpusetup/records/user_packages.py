"""Tells what the user did with pip in a stack's environment from what the lock put there."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

from gpusetup.base import files, moving
from gpusetup.fetch.wheels import distributions, recorded_files

FORMAT = 1
ORIGINALS = ".gpusetup-packages.json"  # each locked package's .dist-info name and files
CONSTRAINTS = "constraints.txt"  # the bounds without which the framework breaks
# The long form is for a path that `#!` cannot take, such as one with a space.
_SCRIPT_START = re.compile(rb"#!/bin/sh\n'''exec' .*\n' '''\n|#!\S+\n")


Originals = dict[str, tuple[str, list[str]]]


def record_originals(environment: Path) -> None:
    (environment / ORIGINALS).write_bytes(originals_as_bytes(originals_in(environment), {}))


def originals_in(tree: Path) -> Originals:
    """Of all that is installed there."""
    found = distributions(tree).items()
    return {project: (info.name, list(recorded_files(info, tree))) for project, info in found}


def originals_as_bytes(packages: Originals, built: dict[str, str]) -> bytes:
    data = {"format": FORMAT, "packages": packages}
    return json.dumps(data | ({"built": built} if built else {})).encode()


def built_packages(environment: Path) -> dict[str, str]:
    """For each that was built from source, the key of its wheel."""
    found = files.read_record(environment / ORIGINALS, FORMAT, lambda d: dict(d.get("built", {})))
    return found or {}


def users_packages(environment: Path) -> dict[str, Path]:
    """The .dist-info of each package that the user added, or replaced by another version."""
    locked = originals(environment)
    return {
        project: info
        for project, info in distributions(environment).items()
        if locked and locked.get(project, ("", []))[0] != info.name
    }


def files_given_up(environment: Path) -> set[str]:
    """The files of locked packages that the user replaced within the framework's bounds."""
    locked = originals(environment)
    return {
        name
        for project, info in users_packages(environment).items()
        if project in locked and _is_permitted(project, info, environment)
        for name in locked[project][1]
    }


def hand_over(old: Path, new: Path, additions: list[str]) -> list[str]:
    """Gives a rebuilt environment the user's packages and files. Returns those left behind."""
    before, now = originals(old), originals(new)
    left_behind, wanted = [], list(additions)
    unwanted: set[str] = set()
    for project, info in users_packages(old).items():
        theirs = recorded_files(info, old)
        same_python = (new / info.parent.relative_to(old)).is_dir()
        lock_changed = project in now and before.get(project, ("", []))[0] != now[project][0]
        if same_python and not lock_changed and _is_permitted(project, info, new):
            for name in now.get(project, ("", []))[1]:
                _remove_with_empty_folders(new, name)
            wanted += theirs
        else:
            unwanted.update(theirs)
            if project not in now or now[project][0] != info.name:
                left_behind.append(f"{project}=={version_of(info)}")
    moving.carry_over(old, new, [name for name in wanted if name not in unwanted])
    return left_behind


def replaced_by(backup: Path, fresh: Path) -> list[str]:
    """The files of a fresh environment that pip had removed, where the backup was taken."""
    locked, names = originals(fresh), []
    for project, info in distributions(backup).items():
        if project in locked and locked[project][0] != info.name:
            theirs = recorded_files(info, backup)
            names += [name for name in locked[project][1] if name not in theirs]
    return names


def repoint_scripts(environment: Path, names: list[str], former: Path) -> None:
    """pip writes the interpreter's path into each command, and the environment has moved."""
    old, python = os.fsencode(f"{former}/bin/python"), shlex.quote(f"{environment}/bin/python")
    new = os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n")
    for script in (environment / name for name in names if os.path.dirname(name) == "bin"):
        if script.is_file() and not script.is_symlink():
            text = script.read_bytes()
            if (start := _SCRIPT_START.match(text)) and old in start[0]:
                files.write_atomically(script, new + text[start.end() :])


def version_of(dist_info: Path) -> str:
    return dist_info.name.removesuffix(".dist-info").rpartition("-")[2]


def originals(environment: Path) -> Originals:
    def parse(data: dict[str, Any]) -> Originals:
        return {project: (info, list(names)) for project, (info, names) in data["packages"].items()}

    return files.read_record(environment / ORIGINALS, FORMAT, parse) or {}


def _is_permitted(project: str, dist_info: Path, environment: Path) -> bool:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.version import InvalidVersion

    try:
        lines = (environment / CONSTRAINTS).read_text().splitlines()
        bounds = [Requirement(line) for line in lines if line and not line.startswith("#")]
        return all(
            bound.specifier.contains(version_of(dist_info), prereleases=True)
            for bound in bounds
            if bound.name == project
        )
    except (OSError, InvalidRequirement, InvalidVersion):
        return True  # where in doubt, the user's work stays


def _remove_with_empty_folders(top: Path, name: str) -> None:
    (top / name).unlink(missing_ok=True)
    for folder in Path(name).parents[:-1]:
        files.remove_if_empty(top / folder)
