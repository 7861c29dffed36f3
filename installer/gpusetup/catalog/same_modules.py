"""Packages that are builds of one module. Installed together, they overwrite each other's files."""

from collections.abc import Container, Sequence

from gpusetup.base.units import listed
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.requirement import exact_version, parse
from gpusetup.model.tables import read_table


def with_one_of_each(
    resolution: Resolution, asked: Sequence[str], favoured: Sequence[Container[str]] = ()
) -> tuple[Resolution, list[str]]:
    """One in the first of `favoured` stays, else one that `asked` pins, else the fullest.

    Also gives lines that say so.
    """
    pinned = {each.name for each in map(parse, asked) if each and exact_version(each)}
    present, dropped, lines = {file.name for file in resolution.files}, set(), []
    for builds in read_table("packages")["same_module"]:
        found = [name for name in builds if name in present]
        found.sort(key=lambda name: [name not in each for each in (*favoured, pinned)])
        if len(found) > 1:
            dropped.update(found[1:])
            lines.append(f"Left out {listed(found[1:])}, which would overwrite {found[0]}.")
    files = tuple(file for file in resolution.files if file.name not in dropped)
    return resolution._replace(files=files), lines
