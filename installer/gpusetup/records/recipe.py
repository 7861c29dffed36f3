"""All that it takes to build a stack again. Stacks, bundles and `uninstall` keep one."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gpusetup.base import files
from gpusetup.base.credentials import without_secrets
from gpusetup.catalog.locks import lock_from_json, lock_to_json, needed_parts
from gpusetup.catalog.model_json import profile_from_json, profile_to_json
from gpusetup.model.lock import Lock
from gpusetup.model.profile import Profile

FORMAT = 1
RECIPE = "recipe.json"


@dataclass(frozen=True)
class Recipe:
    profile: Profile
    lock: Lock
    scope: str
    kernel: bool = False

    @cached_property
    def whole_profile(self) -> Profile:
        """The profile with the packages that the options add."""
        if not self.kernel:
            return self.profile
        from gpusetup.catalog.added_packages import with_packages

        return with_packages(self.profile, ["ipykernel"])

    @property
    def lock_parts(self) -> tuple[str, ...]:
        return needed_parts(self.profile, self.scope)

    @property
    def is_locked(self) -> bool:
        return all(part in self.lock.parts for part in self.lock_parts)

    def to_json(self) -> dict[str, Any]:
        """Without the logins in its addresses, since shared stacks and bundles are public."""
        data = {"format": FORMAT, "scope": self.scope, "kernel": self.kernel}
        data |= {"profile": profile_to_json(self.profile), "lock": lock_to_json(self.lock)}
        return dict(json.loads(without_secrets(json.dumps(data))))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Recipe":
        profile, lock = profile_from_json(data["profile"]), lock_from_json(data["lock"])
        return cls(profile, lock, data["scope"], data["kernel"])


def read_recipe(folder: Path) -> Recipe | None:
    return files.read_record(folder / RECIPE, FORMAT, Recipe.from_json)


def source_of(folder: Path) -> Path | None:
    """The user's file or project from which a stack was made."""
    recipe = read_recipe(folder)
    return recipe.profile.source if recipe else None
