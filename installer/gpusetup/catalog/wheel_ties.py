"""Packages that are tied to one index. uv knows such ties only for a project's own dependencies."""

import re
from collections.abc import Iterable, Mapping, Set
from pathlib import Path

import tomli_w

from gpusetup.catalog.pylock import Resolution, name_of_unlocked
from gpusetup.catalog.requirement import names_in

_PROJECT = "gpusetup-ties"


def write_project(tied: Mapping[str, str], folder: Path) -> Path:
    """It depends on them all, so that none is looked for elsewhere, whoever asks for it."""
    labels = {url: f"tied{number}" for number, url in enumerate(dict.fromkeys(tied.values()))}
    settings = {
        "index": [{"name": label, "url": url, "explicit": True} for url, label in labels.items()],
        "sources": {name: {"index": labels[url]} for name, url in tied.items()},
    }
    project = {"name": _PROJECT, "version": "0", "dependencies": list(tied)}
    path = folder / "pyproject.toml"
    path.write_text(tomli_w.dumps({"project": project, "tool": {"uv": settings}}), "utf-8")
    return path


def plainly(message: str) -> str:
    """uv's explanation as it would be without that project."""
    message = re.sub(rf"{_PROJECT}\s+depends\s+on", "you require", message)
    return message.replace(f"{_PROJECT}'s", "your")


def without_unneeded(
    resolution: Resolution, graph: str, unasked: Set[str], requirements: Iterable[str]
) -> Resolution:
    """Drops what only that project brought in. `graph` has lines such as "b==1  # via a, c"."""
    lines = re.findall(r"(?m)^([\w.-]+)(?:==| @ ).*# via (.*)$", graph)
    # A constraint brings nothing in, and is listed as "-c FILE".
    needed_by = {
        name: {each.split()[0] for each in via.split(", ") if not each.startswith("-")}
        for name, via in lines
    }
    addressed = filter(None, map(name_of_unlocked, requirements))
    asked, gone = {*names_in(requirements), *addressed}, {_PROJECT}
    while more := {
        name
        for name, others in needed_by.items()
        if name not in asked | gone and (others or name in unasked) and others <= gone
    }:
        gone |= more
    return Resolution(
        tuple(file for file in resolution.files if file.name not in gone),
        tuple(text for text in resolution.unlocked if name_of_unlocked(text) not in gone),
    )
