"""CUDA from NVIDIA's runfile, and cuDNN from its debs or tarball: in the stack, or system-wide."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.base.errors import Refused
from gpusetup.install.cuda.nvidia import runfile
from gpusetup.install.cuda.nvidia.rootless import UserCudnnStep, UserToolkitStep
from gpusetup.install.cuda.nvidia.system_cudnn import DEB_LIBRARIES, SystemCudnnStep
from gpusetup.install.cuda.nvidia.system_toolkit import SystemToolkitStep, system_folder
from gpusetup.install.cuda.source import CudaSource, CudnnDownloads, runfile_support
from gpusetup.install.layout import Layout
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import Cudnn
from gpusetup.purge.step import PurgeStep, purge_step_for
from gpusetup.records.system_components import components_used_by

if TYPE_CHECKING:
    from gpusetup.fetch.fetcher import Fetcher


class _Nvidia(CudaSource):
    prefers_debs: bool

    def __init__(self, layout: Layout, folder: Path) -> None:
        super().__init__(layout)
        self._folder = folder

    @property
    def toolkit_folder(self) -> Path:
        return self._folder

    @property
    def nvcc_folder(self) -> Path:
        return self._folder / "bin"

    def library_path(self) -> list[Path]:
        return [self._folder / "lib64", self._folder / "extras/CUPTI/lib64"]

    def toolkit_downloads(self) -> list[Artifact]:
        cuda = self.layout.profile.cuda
        assert cuda
        return [runfile.artifacts(cuda)[0], *runfile_support(cuda)]

    def cudnn_downloads(
        self, cudnn: Cudnn, fetcher: "Fetcher", confirm: Callable[[str], None]
    ) -> CudnnDownloads:
        from gpusetup.install.cuda.nvidia.deb_trust import trusted_debs

        tarball = Artifact.remote(cudnn.tarball) if cudnn.tarball else None
        if cudnn.debs and (self.prefers_debs or not tarball):
            cudnn = replace(cudnn, debs=tuple(trusted_debs(cudnn, fetcher, confirm)))
            if cudnn.debs:
                return CudnnDownloads(cudnn, tuple(map(Artifact.remote, cudnn.debs)), tarball)
        if not tarball:
            raise Refused(
                f"gpusetup knows no file of cuDNN {cudnn.version}.",
                "Give a `tarball` with `url` and `sha256` under [cudnn] in your own profile.",
            )
        return CudnnDownloads(cudnn, (tarball,))


class NvidiaInStack(_Nvidia):
    """--user, for versions that conda-forge lacks."""

    prefers_debs = False

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, layout.folder / "toolkit")

    def library_path(self) -> list[Path]:
        """A stack's Python finds the libraries by itself."""
        return [] if self.layout.python else super().library_path()

    def toolkit_step(self) -> UserToolkitStep:
        return UserToolkitStep(self.layout)

    def cudnn_step(self) -> UserCudnnStep:
        return UserCudnnStep(self.layout)


class NvidiaOnSystem(_Nvidia):
    """--system. Each of its steps plans for what those before it will have done."""

    prefers_debs = True

    def __init__(self, layout: Layout, keep_old: bool) -> None:
        assert layout.profile.cuda
        super().__init__(layout, system_folder(layout.profile.cuda.release))
        self._purge = PurgeStep(None) if keep_old else purge_step_for(layout.profile)
        self._keep_old = keep_old

    def clearing_step(self) -> PurgeStep | None:
        return None if self._keep_old else self._purge

    def toolkit_step(self) -> SystemToolkitStep:
        return self._toolkit

    def cudnn_step(self) -> SystemCudnnStep:
        return self._cudnn

    def cudnn_library_path(self) -> Path | None:
        return None if self._cudnn.folder == DEB_LIBRARIES else self._cudnn.folder

    def cudnn_folders(self) -> list[Path]:
        wanted = "cudnn", self.layout.profile.versions["cudnn"]
        used = components_used_by(self.layout.folder)
        return [Path(each.folder) for each in used if (each.kind, each.version) == wanted]

    @cached_property
    def _toolkit(self) -> SystemToolkitStep:
        return SystemToolkitStep(self.layout, set(self._purge.paths))

    @cached_property
    def _cudnn(self) -> SystemCudnnStep:
        purged: set[Path | str] = {*self._purge.paths, *self._purge.packages}
        return SystemCudnnStep(self.layout, self._toolkit, purged)
