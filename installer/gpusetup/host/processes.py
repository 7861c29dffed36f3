"""Running programs that have given files open as code."""

from collections.abc import Callable
from pathlib import Path

from gpusetup.host.system import read_text


def processes_using(matters: Callable[[str], bool]) -> list[str]:
    """Without root, only the user's own can be seen."""
    found = []
    for folder in sorted(Path("/proc").glob("[0-9]*"), key=lambda folder: int(folder.name)):
        lines = read_text(folder / "maps").splitlines()
        if any(map(matters, {line[line.index("/") :] for line in lines if "/" in line})):
            found.append(f"{read_text(folder / 'comm').strip()} (process {folder.name})")
    return found
