"""All that it takes to build a stack again. Stacks, bundles and `uninstall` keep one."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gpusetup.base import files
from gpusetup.base.credentials import without_secrets
from gpusetup.catalog.locks import lock_from_json, lock_to_json, needed_parts
from gpusetup.catalog.model_json import profile_from_json, profile_to_json
from gpusetup.model.additions import NO_ADDITIONS, AddedSource, Additions
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile

FORMAT = 1
RECIPE = "recipe.json"


@dataclass(frozen=True)
class Recipe:
    profile: Profile
    lock: Lock
    scope: str
    kernel: bool = False
    nvcc: bool = False
    added: Additions = NO_ADDITIONS
    build_for: tuple[str, ...] = ()  # the compute capabilities that its extensions are built for

    @cached_property
    def whole_profile(self) -> Profile:
        """The profile with what the options and `add` have added."""
        profile = self.profile
        if self.added != NO_ADDITIONS:
            from gpusetup.catalog.added_packages import with_additions

            profile = with_additions(profile, self.added)
        if self.kernel:
            from gpusetup.catalog.added_packages import with_packages

            profile = with_packages(profile, ["ipykernel"])
        if self.nvcc or (profile.cuda and self._locks_cuda_source):
            from gpusetup.catalog.compiler import with_nvcc

            profile = with_nvcc(profile)
        return profile

    @property
    def builds_for_gpus(self) -> bool:
        cuda, python = self.whole_profile.cuda, self.whole_profile.python
        if not (cuda and cuda.nvcc and python):
            return False
        return bool(python.from_source or python.local) or self._locks_cuda_source

    @property
    def _locks_cuda_source(self) -> bool:
        return any(file.build == "cuda" for file in self.lock.files(WHEELS))

    @property
    def lock_parts(self) -> tuple[str, ...]:
        return needed_parts(self.whole_profile, self.scope)

    @property
    def is_locked(self) -> bool:
        return all(part in self.lock.parts for part in self.lock_parts)

    def to_json(self) -> dict[str, Any]:
        """Without the logins in its addresses, since shared stacks and bundles are public."""
        data = {"format": FORMAT, "scope": self.scope, "kernel": self.kernel}
        data |= {"profile": profile_to_json(self.profile), "lock": lock_to_json(self.lock)}
        # Only where set, or every stack from before these keys would be out of date.
        added = self.added != NO_ADDITIONS and asdict(self.added)
        later = {
            "nvcc": self.nvcc,
            "added": added,
            "build_for": self.builds_for_gpus and self.build_for,
        }
        data |= {key: value for key, value in later.items() if value}
        return dict(json.loads(without_secrets(json.dumps(data))))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Recipe":
        profile, lock = profile_from_json(data["profile"]), lock_from_json(data["lock"])
        added, build_for = _additions(data.get("added", {})), tuple(data.get("build_for", ()))
        nvcc = data.get("nvcc", False)
        return cls(profile, lock, data["scope"], data["kernel"], nvcc, added, build_for)


def _additions(data: dict[str, Any]) -> Additions:
    lists = {key: tuple(values) for key, values in data.items()}
    sources = (
        AddedSource(each["name"], each["location"], tuple(each["requires"]))
        for each in lists.pop("sources", ())
    )
    return Additions(**lists, sources=tuple(sources))


def read_recipe(folder: Path) -> Recipe | None:
    return files.read_record(folder / RECIPE, FORMAT, Recipe.from_json)


def source_of(folder: Path) -> Path | None:
    """The user's file or project from which a stack was made."""
    recipe = read_recipe(folder)
    return recipe.profile.source if recipe else None
