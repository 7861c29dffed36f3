"""Where a recipe's parts go, known before any of them is there."""

import os
from dataclasses import dataclass
from pathlib import Path

from gpusetup.base.files import is_writable
from gpusetup.base.versions import release_of
from gpusetup.model.profile import NO_CONDA, Profile
from gpusetup.records.recipe import Recipe
from gpusetup.records.stacks import own_folder


@dataclass(frozen=True)
class Layout:
    recipe: Recipe
    folder: Path
    # For `undo`: the user's own files, as `uninstall` took them out of this stack.
    backup: Path | None = None

    @property
    def profile(self) -> Profile:
        return self.recipe.whole_profile

    @property
    def system(self) -> bool:
        return self.recipe.scope == "system"

    @property
    def shared(self) -> bool:
        return self.folder.parent != own_folder()

    @property
    def belongs_to_root(self) -> bool:
        """Whether it is a shared stack that root installs, or would have to."""
        return self.shared and (os.geteuid() == 0 or not is_writable(self.folder))

    @property
    def python(self) -> Path | None:
        return self.folder / "env/bin/python" if self.profile.python else None

    @property
    def has_conda_packages(self) -> bool:
        """Beside Python and CUDA. Until the wheels are locked, it may have."""
        part = self.recipe.lock.parts.get("conda")
        return bool(part.files) if part else self.profile.conda != NO_CONDA

    @property
    def local_folders(self) -> tuple[str, ...]:
        return self.profile.python.local if self.profile.python else ()

    @property
    def site_packages(self) -> str:
        """Within any of its trees that has Python packages."""
        return f"lib/python{release_of(self.profile.versions['python'] or '')}/site-packages"
