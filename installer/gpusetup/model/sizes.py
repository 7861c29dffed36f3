"""Sizes that no lock has: measured ones, and those of NVIDIA's files."""

from functools import cache
from typing import Any

from gpusetup.model.tables import read_table


@cache
def _table(name: str = "sizes") -> dict[str, Any]:
    return read_table(name)


def nvidia_size(sha256: str | None) -> int | None:
    size: int | None = _table("nvidia_sizes")["size"].get(sha256)
    return size


def unpacked_size(package: str, size: int) -> int | None:
    """Going by the measured file of its package that is nearest in size."""
    if not (measured := _table()["unpacked"].get(package)):
        return None
    packed, unpacked = min(measured, key=lambda pair: abs(pair[0] - size))
    return int(size * unpacked / packed)


def brought_by(package: str) -> int:
    """What it adds to a framework's download, with its dependencies."""
    return int(_table()["brings"].get(package, usual_package()))


def usual_package() -> int:
    return int(_table()["usual_package"])
