"""Python, other packages, and for --user CUDA and cuDNN: each a conda prefix of its own."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.units import counted, listed
from gpusetup.install.layout import Layout
from gpusetup.install.tree_step import TreeStep
from gpusetup.model.artifact import Artifact
from gpusetup.model.lock import WHEELS
from gpusetup.transaction.step import Stage, Work


class CondaStep(TreeStep):
    def __init__(self, layout: Layout, part: str, title: str) -> None:
        super().__init__(layout, part)
        self._title = title
        # CUDA is linked after the framework, so that it may unpack meanwhile.
        if any(artifact.is_cuda for artifact in self.artifacts()):
            self.stage = Stage.BUILD_LATE

    @property
    def summary(self) -> str:
        return f"Install {self._title} from conda-forge"

    def details(self) -> list[str]:
        packages = self.artifacts()
        what = packages[0].name if len(packages) == 1 else counted(len(packages), "package")
        return [f"link {what if packages else 'its packages'} into {folders.tilde(self.folder)}"]

    def artifacts(self) -> list[Artifact]:
        return [Artifact.locked(file) for file in self.layout.recipe.lock.files(self.id)]

    def room(self, size_of: Callable[[Artifact], int]) -> dict[Path, int]:
        room = super().room(size_of)
        if self.id == "python":  # what names the prefix is copied, and is about its download's size
            room[self.layout.folder] += sum(map(size_of, self.artifacts()))
        return room

    def build(self, work: Work) -> dict[str, str]:
        from gpusetup.fetch import conda_packages

        work.fetcher.unpacked(self.artifacts())
        hashes = conda_packages.link(self.artifacts(), self.folder)
        for path in self.folder.glob("lib/python3*/_sysconfigdata*.py"):
            if _escape_prefix(path, self.folder):
                hashes.pop(str(path.resolve().relative_to(self.folder.resolve())), None)
        return hashes


class CondaPackagesStep(CondaStep):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, "conda", "")

    @property
    def summary(self) -> str:
        from gpusetup.catalog.conda_wishes import wishes_of

        profile, lock = self.layout.profile, self.layout.recipe.lock
        if WHEELS in lock.parts:
            locked = {file.name for file in lock.files(self.id)}
            names = dict.fromkeys(wish.name for wish in wishes_of(profile, lock))
            what = [listed(name for name in names if name in locked or not locked)]
        else:
            conda = profile.conda
            what = [
                listed(conda.packages) if conda.packages else "",
                "what the package index lacks" if conda.fallback else "",
                "any system libraries that the wheels need" if conda.for_wheels else "",
            ]
        return f"Install from conda-forge: {'; '.join(filter(None, what))}"


def _escape_prefix(source: Path, prefix: Path) -> bool:
    """The prefix is pasted into this file's strings as it is, which a home like o'neil breaks."""
    raw = os.fsencode(prefix)
    escaped = re.sub(rb"""['"\\]""", lambda found: b"\\x%x" % found[0][0], raw)
    if escaped != raw:
        files.write_atomically(source, source.read_bytes().replace(raw, escaped))
    return escaped != raw
