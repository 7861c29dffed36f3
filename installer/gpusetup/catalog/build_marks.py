"""How an index's address or a wheel's name tells which build of a framework it is."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from gpusetup.model.frameworks import KINDS

CPU_TAG = "cpu"

_INDEX = re.compile(r"/cu(\d\d?)(\d)/?$")
_WHEEL = re.compile(r"(\w+)-(\d[\w.]*)(?:\+([\w.]+))?(?:-\d\w*)?-(\w+)[\w.]*-[\w.]+-[\w.]+\.whl")


class FrameworkFile(NamedTuple):
    url: str
    framework: str
    package: str
    version: str  # without the build's tag
    cuda: str | None
    python: str | None
    for_cpu: bool

    @property
    def build_index(self) -> str | None:
        """PyTorch keeps the files of one build in the folder that is its index."""
        folder = self.url.partition("#")[0].partition("?")[0].rpartition("/")[0]
        return folder if self.cuda and cuda_of_index(folder) == self.cuda else None


def build_tag(cuda: str) -> str:
    return "cu" + cuda.replace(".", "")


def cuda_of_index(index: str | None) -> str | None:
    """PyTorch's indexes are named after the CUDA that their wheels bring: .../whl/cu126."""
    match = _INDEX.search(index or "")
    return f"{match[1]}.{match[2]}" if match else None


def is_cpu_index(index: str | None) -> bool:
    return (index or "").rstrip("/").endswith(f"/{CPU_TAG}")


def read_framework_file(url: str) -> FrameworkFile | None:
    """None unless it is the address of a framework's own wheel."""
    folder, _, name = unquote(urlsplit(url).path).rpartition("/")
    if not (match := _WHEEL.fullmatch(name)):
        return None
    package, tag = match[1].lower().replace("_", "-"), match[3] or ""
    kind = next((kind for kind in KINDS.values() if package in kind.packages), None)
    if kind is None:
        return None
    # The oldest files have no tag, and only their folder tells them apart.
    place = f"/{tag.partition('.')[0]}" if tag else folder
    python = re.fullmatch(r"cp(\d)(\d+)", match[4])
    return FrameworkFile(
        url,
        kind.name,
        package,
        match[2],
        cuda_of_index(place) if kind.own_index else None,
        f"{python[1]}.{python[2]}" if python else None,
        place.endswith("/cpu") or package.endswith("-cpu"),
    )


def framework_file_in(requirements: Iterable[str]) -> FrameworkFile | None:
    addresses = (re.match(r"[^@;]+@\s*(\S+)", text) for text in requirements)
    return next(filter(None, (read_framework_file(found[1]) for found in addresses if found)), None)
