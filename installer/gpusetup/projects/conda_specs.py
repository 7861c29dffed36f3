"""conda's way to name a package, in environment files and in exported lists."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from gpusetup.base.errors import BadInput, redact
from gpusetup.base.units import listed
from gpusetup.base.versions import release_of
from gpusetup.model import tables
from gpusetup.projects.needs import Needs

CUDA_PACKAGES = ("cudatoolkit", "cuda-toolkit", "cuda-version", "cuda", "pytorch-cuda")
# Their packages are those of the same name on the package index.
_PUBLIC_CHANNEL = re.compile(
    r"(.*/)?(conda-forge|(no)?defaults|main|free|anaconda|bioconda|pytorch(-\w+)?|nvidia)(/.*)?"
)
_SPEC = re.compile(
    r"(?:(?P<channel>\S+)::)?(?P<name>\w[\w.-]*)\s*"
    r"(?P<version>(?:[=<>!~]{1,2}\s*)?[\d*][\w.*+]*(?:\s*[,|]\s*[=<>!~]{0,2}\s*\d[\w.*+]*)*)?"
    r"(?:[=\s]+(?P<build>[\w.*+]+))?(?:\[.*\])?"
)


def add_conda_packages(specs: Sequence[str], path: Path, needs: Needs) -> None:
    renamed, patterns = tables.conda_names()
    left_out, before = [], len(needs.requirements)
    for spec in specs:
        match = _SPEC.fullmatch(spec.strip()) if len(spec) < 300 else None
        if match is None:
            hint = "Write it like `- numpy=1.19`."
            raise BadInput(f"{path}: {spec[:100]!r} is not a conda package.", hint)
        name, build = match["name"].lower(), match["build"] or "py"
        bounds = _bounds(match["version"] or "")
        if name == "python":
            try:
                needs.python = SpecifierSet(bounds)
            except InvalidSpecifier:
                hint = "Write it like `- python=3.8`."
                raise BadInput(f"{path}: {spec!r} names no Python version.", hint) from None
        elif name in CUDA_PACKAGES:
            needs.cuda = release_of(bounds[2:]) if bounds.startswith("==") else needs.cuda
        elif name in renamed:
            needs.add(renamed[name] + ("" if name in ("opencv", "py-opencv") else bounds), path)
        # An export's build strings tell Python's packages from the system's.
        elif not re.search(r"py|\*", build) or any(fnmatchcase(name, each) for each in patterns):
            left_out.append(name)
        else:
            _check_channel(match["channel"], name, path, needs)
            needs.add(name + bounds, path)
    needs.from_conda += [each.name for each in needs.requirements[before:]]
    if left_out := [name for name in left_out if name not in ("pip", "cudnn")]:
        needs.notes.append(f"Left out what only conda needs or has: {listed(left_out)}.")


def note_channels(channels: Sequence[str], needs: Needs) -> None:
    if own := [channel for channel in channels if not _PUBLIC_CHANNEL.fullmatch(channel)]:
        needs.notes.append(
            redact(
                f"warning: conda's {listed(own)} is not searched. The package index may have "
                "somebody else's package under the same name."
            )
        )


def _check_channel(channel: str | None, name: str, path: Path, needs: Needs) -> None:
    if channel and "://" in channel and not _PUBLIC_CHANNEL.fullmatch(channel):
        raise BadInput(
            f"{path}: {name} is to come from {channel}, and gpusetup reads no such channel.",
            "List it below `- pip:`, with the index or the address of its wheel.",
        )
    if channel and not _PUBLIC_CHANNEL.fullmatch(channel):
        note_channels([f"{channel}::{name}"], needs)


def _bounds(version: str) -> str:
    """conda's =1.19 means 1.19.*. Of alternatives, the last counts."""
    version = re.sub(r"\s", "", version).split("|")[-1]
    plain = re.fullmatch(r"=?(\d[\w.+]*?)(\.?\*)?", version)
    if plain is None:
        return "" if version.strip("=") == "*" else version
    return f"=={plain[1]}" + (".*" if plain[2] or plain[1].count(".") < 2 else "")
