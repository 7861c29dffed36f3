"""Which releases of CUDA a purge takes, and which toolkit folders it may touch."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpusetup.base.versions import numbers, release_of
from gpusetup.host.toolkits import DISTRIBUTION_FOLDER
from gpusetup.packages.roles import role_of
from gpusetup.purge.facts import OTHER_USES, TOOLKIT_SIGNS, Folder, MachineFacts
from gpusetup.purge.selection import Selection
from gpusetup.records.system_components import SystemComponent

LOCAL = Path("/usr/local")
USUAL_NAME = re.compile(r"/usr/local/cuda(?:-(\d+(?:\.\d+)*))?(?=/|$)")
_TOOLKIT_NAME = re.compile(r"cuda([-_]?toolkit)?([-_.]?v?\d+([-_.]\d+)*)?")
LOOKALIKE = "it is only named like a toolkit"


@dataclass(frozen=True)
class Releases:
    selection: Selection
    in_use: tuple[SystemComponent, ...]  # by stacks, which an install must not break
    toolkits: Mapping[Path, str] = field(default_factory=dict)  # each with its release
    going: tuple[str, ...] = ()
    staying: tuple[str, ...] = ()
    kept: Mapping[str, str] = field(default_factory=dict)

    @property
    def leaves_all(self) -> bool:
        """An install that finds no toolkit in its way purges nothing."""
        return bool(self.selection.making_room_for) and not self.going

    def why_stays(self, release: str, from_distribution: bool = False) -> str | None:
        """None for a toolkit that goes."""
        for component in self.in_use:
            if component.kind == "toolkit" and release_of(component.version) == release:
                return used_by_stack(component)
        return self.selection.why_stays(release, from_distribution)

    def takes_remains_of(self, version: str | None) -> bool:
        """What is left of a toolkit that went earlier. `install` does not tidy up."""
        selection = self.selection
        if selection.making_room_for:
            return False
        return not selection.why_stays(release_of(version)) if version else not selection.only


def plan_releases(facts: MachineFacts, selection: Selection) -> Releases:
    in_use = tuple(each for each in facts.components if each.users and selection.making_room_for)
    rules = Releases(selection, in_use)
    toolkits, kept, spared = {}, {}, set()
    for folder in facts.folders:
        if not folder.release:
            continue
        reason = why_untouchable(folder, facts)
        if reason == LOOKALIKE:
            kept[str(folder.path)] = reason
        elif reason and not rules.why_stays(folder.release):
            kept[str(folder.path)] = reason
            spared.add(folder.release)
        else:
            toolkits[folder.path] = folder.release
    found = {(release, path == DISTRIBUTION_FOLDER) for path, release in toolkits.items()}
    for package in facts.packages:
        role = role_of(package)
        if role and role.own_release and role.kind == "toolkit" and package.present:
            found.add((role.serves[0], role.from_distribution))
    reasons = [(each[0], rules.why_stays(*each)) for each in sorted(found)]
    return replace(
        rules,
        toolkits=toolkits,
        going=tuple(sorted({release for release, why in reasons if not why}, key=numbers)),
        staying=tuple(sorted({release for release, why in reasons if why} | spared, key=numbers)),
        kept=kept | {f"CUDA {release}": why for release, why in reasons if why},
    )


def used_by_stack(component: SystemComponent) -> str:
    return f"the stack {os.path.basename(component.users[0])} uses it"


def other_use_of(folder: Folder) -> str | None:
    return next((use for sign, use in OTHER_USES.items() if sign in folder.signs), None)


def why_untouchable(folder: Folder, facts: MachineFacts) -> str | None:
    if folder.path == DISTRIBUTION_FOLDER:
        return None
    if use := other_use_of(folder):
        return use
    if not _has_signs_of_a_toolkit(folder):
        return LOOKALIKE
    if folder.path.parent != LOCAL:
        for link in facts.links:
            if link.target == folder.real:
                return f"it is the target of the link {link.path}"
        if facts.has_pacman_toolkit:
            return "pacman manages it: sudo pacman -R cuda"
    return "a file system is mounted there" if folder.has_mount else None


def _has_signs_of_a_toolkit(folder: Folder) -> bool:
    """An application may bring CUDA's runtime and its own version.txt, so other names need more."""
    if _TOOLKIT_NAME.fullmatch(folder.path.name):
        return any(sign in folder.signs for sign in TOOLKIT_SIGNS)
    return {"bin/nvcc", "include/cuda.h"}.issubset(folder.signs)
