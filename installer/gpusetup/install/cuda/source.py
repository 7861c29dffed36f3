"""What an install and a bundle ask of a source of CUDA."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.base.versions import numbers
from gpusetup.catalog.compiler import compiler_of
from gpusetup.catalog.locks import support_lock
from gpusetup.host.toolkits import library_folders
from gpusetup.install.layout import Layout
from gpusetup.install.part_step import PartStep
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import Cuda, Cudnn
from gpusetup.transaction.step import Step

if TYPE_CHECKING:
    from gpusetup.fetch.fetcher import Fetcher


@dataclass(frozen=True)
class CudnnDownloads:
    cudnn: Cudnn  # with the hashes that have been learnt
    needed: tuple[Artifact, ...] = ()
    without_dpkg: Artifact | None = None  # what such a machine needs in their place


def runfile_support(cuda: Cuda) -> list[Artifact]:
    """What NVIDIA's installer needs, and some machines lack."""
    needed = support_lock("libxml2") if numbers(cuda.release) >= (10, 1) else ()
    return [replace(Artifact.locked(file), stays_packed=True) for file in needed]


class CudaSource:
    """As it stands, the source of a stack whose wheels bring CUDA, or that has none."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @property
    def toolkit_folder(self) -> Path | None:
        return None

    @property
    def nvcc_folder(self) -> Path | None:
        """For PATH. None where there is no compiler."""
        return None

    def library_path(self) -> list[Path]:
        """The toolkit's folders for LD_LIBRARY_PATH."""
        return []

    def programs_to_launch(self) -> list[Path]:
        """Those that get a launcher in `nvcc_folder`."""
        return []

    def clearing_step(self) -> Step | None:
        return None

    def toolkit_step(self) -> PartStep | None:
        return None

    def cudnn_step(self) -> PartStep | None:
        return None

    def cudnn_library_path(self) -> Path | None:
        """Where `cudnn_step` puts the libraries, if LD_LIBRARY_PATH must name that."""
        return None

    def cudnn_folders(self) -> list[Path]:
        """Where the libraries are, once installed."""
        return library_folders(self.layout.folder / "cudnn")

    def toolkit_downloads(self) -> list[Artifact]:
        """For a bundle: what any machine needs beside the lock's files."""
        compiler = compiler_of(self.layout.profile)
        cuda = compiler.runfile if compiler else None
        return (
            [Artifact.remote(cuda.runfile), *runfile_support(cuda)] if cuda and cuda.runfile else []
        )

    def cudnn_downloads(
        self, cudnn: Cudnn, fetcher: "Fetcher", confirm: Callable[[str], None]
    ) -> CudnnDownloads:
        return CudnnDownloads(cudnn)
