"""Checks the place that -o names, before any work is done."""

from pathlib import Path

from gpusetup.base import files
from gpusetup.base.errors import BadInput, Refused


def require_place(path: Path, example: str) -> None:
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "not a plain file"
        raise BadInput(f"-o {path} is {what}.", f"Give a file's name, such as -o {example}")
    if not path.parent.is_dir():
        raise BadInput(f"-o {path}: there is no folder {path.parent}.")
    if not files.is_writable(path.parent):
        raise Refused(f"You may not write to {path.parent}.", "Choose another place with -o.")
