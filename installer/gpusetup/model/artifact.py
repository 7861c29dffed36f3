"""One file that an install needs, and where it comes from."""

from dataclasses import dataclass
from typing import Literal

from gpusetup.model import sizes
from gpusetup.model.lock import LockedFile
from gpusetup.model.profile import RemoteFile


@dataclass(frozen=True)
class Artifact:
    kind: Literal["conda", "wheel", "nvidia"]
    name: str
    sha256: str  # empty while a signed index has yet to give it
    size: int | None
    # The conda subdir, the project on a package index, or the URL of one of NVIDIA's files.
    place: str
    stays_packed: bool = False  # its step needs the archive itself

    @property
    def package(self) -> str:
        """Of a conda package or a wheel."""
        return self.name.rsplit("-", 2)[0] if self.kind == "conda" else self.place

    @property
    def is_cuda(self) -> bool:
        """A framework can be imported without these, so they are fetched last."""
        return self.name.startswith(("cuda", "cudnn", "nvidia_"))

    @classmethod
    def locked(cls, file: LockedFile) -> "Artifact":
        if file.channel:
            return cls("conda", file.file, file.sha256, file.size, file.channel.rpartition("/")[2])
        return cls("wheel", file.file, file.sha256, file.size, file.name)

    @classmethod
    def remote(cls, file: RemoteFile) -> "Artifact":
        size = file.size or sizes.nvidia_size(file.sha256)
        return cls("nvidia", file.name, file.sha256 or "", size, file.url)
