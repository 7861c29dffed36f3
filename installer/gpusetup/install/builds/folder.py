"""A folder of source, and what its files say about building it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gpusetup.base import files
from gpusetup.base.errors import Failure

BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_NOT_ITS_CODE = {"setup", "conftest", "versioneer", "test", "tests", "docs", "examples"}


@dataclass(frozen=True)
class SourceFolder:
    path: Path
    editable: bool

    @classmethod
    def named(cls, entry: str) -> "SourceFolder":
        address = entry.removeprefix("-e ")
        path = unquote(urlsplit(address).path, errors="surrogateescape")
        return cls(Path(path), address != entry)

    def build_files(self) -> dict[str, str]:
        """The SHA-256 of each that is there."""
        paths = (self.path / name for name in BUILD_FILES)
        readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
        return {path.name: files.sha256_of(path) for path in readable}

    def require_package(self) -> None:
        if not self.path.is_dir():
            raise Failure("there is no such folder")
        if not self.build_files():
            raise Failure(f"it has none of {', '.join(BUILD_FILES)}")

    def pyproject(self) -> dict[str, Any]:
        from gpusetup.base.user_toml import tomllib

        file = self.path / "pyproject.toml"
        return tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}

    def source_root(self) -> Path | None:
        """The folder from which its modules are imported, as far as that shows with no build."""
        for root in (self.path / name for name in ("src", "", "python", "lib")):
            if root != self.path and (root / "__init__.py").exists():
                continue  # itself a package
            modules = {path.stem for path in root.glob("*.py")}
            modules |= {path.parent.name for path in root.glob("*/__init__.py")}
            if modules - _NOT_ITS_CODE:
                return root
        return None
