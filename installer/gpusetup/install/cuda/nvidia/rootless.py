"""--user for versions that conda-forge lacks: NVIDIA's runfile and tarball, inside the stack."""

import os
import pwd
import shutil
from collections.abc import Callable
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.errors import Refused
from gpusetup.base.programs import command_text
from gpusetup.install.cuda.nvidia import cudnn_files, runfile, staging
from gpusetup.install.layout import Layout
from gpusetup.install.tree_step import TreeStep
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import Cuda
from gpusetup.transaction.step import Work


class UserToolkitStep(TreeStep):
    def __init__(self, layout: Layout, id: str = "toolkit", cuda: Cuda | None = None) -> None:
        super().__init__(layout, id)
        cuda = cuda or layout.profile.cuda
        assert cuda
        self._cuda = cuda

    @property
    def summary(self) -> str:
        return f"Install CUDA {self._cuda.version} from NVIDIA's runfile, without root or driver"

    def details(self) -> list[str]:
        runfile.require_tools(self._cuda.release)
        name, target = self.artifacts()[0].name, Path("TMP/toolkit")
        return [
            command_text(runfile.command(name, self._cuda.release, target, "TMP")),
            f"move it to {folders.tilde(self.folder)}",
        ]

    def artifacts(self) -> list[Artifact]:
        return runfile.artifacts(self._cuda)

    def inputs(self) -> list[object]:
        return [self.folder, self.artifacts()[0].sha256]

    def room(self, size_of: Callable[[Artifact], int]) -> dict[Path, int]:
        size = size_of(self.artifacts()[0])
        return {self.folder: int(size * runfile.GROWTH), self._workplace(size): self._needs(size)}

    def build(self, work: Work) -> dict[str, str]:
        size = work.fetcher.expected_size(self.artifacts()[0])
        scratch = work.journal.scratch(self._workplace(size))
        installer, *support = (staging.stage(staging.checked(a), scratch) for a in self.artifacts())
        target = scratch / "out/toolkit"
        target.parent.mkdir()
        account = None
        if os.geteuid() == 0:
            # As root, the installer would also write to /usr/local, /etc and /var.
            nobody = pwd.getpwnam("nobody")
            account = nobody.pw_uid, nobody.pw_gid
            for path in (scratch, installer):
                path.chmod(0o755)
            os.chown(target.parent, *account)
        runfile.run(installer, support, self._cuda.release, target, scratch, account)
        scratch.chmod(0o700)
        shutil.move(target, self.folder)
        _adopt(self.folder, target)
        files.remove(scratch)
        return {}

    def _needs(self, size: int) -> int:
        return int(size * (1 + 2 * runfile.GROWTH))

    def _workplace(self, size: int) -> Path:
        return staging.place_for_user(self._needs(size), self.layout.folder)


def _adopt(toolkit: Path, built_at: Path) -> None:
    """Makes a toolkit ours, and at home in its new place."""
    owner = os.geteuid(), os.getegid()
    os.chown(toolkit, *owner)
    for folder, children, names in os.walk(toolkit):
        for path in (Path(folder, name) for name in (*children, *names)):
            target = files.link_target(path)
            if target and target.startswith(f"{built_at}/"):
                files.link_atomically(path, f"{toolkit}{target.removeprefix(str(built_at))}")
            os.chown(path, *owner, follow_symlinks=False)


class UserCudnnStep(TreeStep):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, "cudnn")
        assert layout.profile.cudnn
        self._cudnn = layout.profile.cudnn

    @property
    def summary(self) -> str:
        return f"Install cuDNN {self._cudnn.version} from NVIDIA's archive"

    def details(self) -> list[str]:
        return [f"unpack {a.name} into {folders.tilde(self.folder)}" for a in self.artifacts()]

    def artifacts(self) -> list[Artifact]:
        cudnn = self._cudnn
        sources = [cudnn.tarball] if cudnn.tarball else [deb for deb in cudnn.debs if deb.sha256]
        if not sources:
            raise Refused(
                f"gpusetup knows no file of cuDNN {cudnn.version} that installs without root.",
                "Give a `tarball` with `url` and `sha256` under [cudnn] in a profile of your own.",
            )
        return list(map(Artifact.remote, sources))

    def build(self, work: Work) -> dict[str, str]:
        cudnn_files.unpack(list(map(work.fetcher.path, self.artifacts())), self.folder)
        return {}
