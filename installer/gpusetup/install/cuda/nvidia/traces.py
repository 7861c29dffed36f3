"""What the runfile, run as root, leaves outside the toolkit. It has no flag against any of it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gpusetup.host.toolkits import SYSTEM_LIBRARY_FOLDERS
from gpusetup.packages.system import package_manager
from gpusetup.transaction.changes import Change, Reverting

# Where it puts files under names that another toolkit's may have.
OVERWRITTEN_IN = ("/etc/ld.so.conf.d", "/usr/share/applications")
FOLDERS = (
    *OVERWRITTEN_IN,
    *("/var/log", "/var/log/nvidia", "/var/log/nvidia/.uninstallManifests"),
    *("/opt", "/opt/nvidia", "/usr/include", "/usr/lib/pkgconfig", "/usr/lib64/pkgconfig"),
    *map(str, SYSTEM_LIBRARY_FOLDERS),
)
_NAMES = re.compile(
    r"(lib)?(cuda|cublas|nvblas)|nvidia$|nsight|nvvp|gds-|\.?uninstallManifest|pkgconfig$"
    r"|(cu|nv|npp|accinj).*\.pc$"
)


def present() -> list[str]:
    listed = ((folder, os.listdir(folder)) for folder in filter(os.path.isdir, FOLDERS))
    return [f"{folder}/{name}" for folder, names in listed for name in names if _NAMES.match(name)]


def overwritable(names: list[str]) -> list[Path]:
    """The files among these that it may write over."""
    paths = (Path(name) for name in names if name.startswith(OVERWRITTEN_IN) or is_common(name))
    return [path for path in paths if path.is_file() and not path.is_symlink()]


def is_common(path: str) -> bool:
    return path.endswith(("cuda-installer.log", ".desktop"))


@dataclass(frozen=True)
class RunfileTraces(Change):
    """Covers a run that stops half way. After a whole one, each trace is recorded by name."""

    before: list[str]

    def new(self) -> list[Path]:
        """Outermost first. What a package has installed meanwhile is not the runfile's."""
        paths = sorted(Path(name) for name in set(present()) - set(self.before))
        owned = package_manager().owners(paths)
        return [path for path in paths if path not in owned]

    def revert(self, reverting: Reverting) -> None:
        if reverting.committed_at is None:
            for path in self.new():
                reverting.disposal.remove(path)
