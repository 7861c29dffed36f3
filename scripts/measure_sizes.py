#!/usr/bin/env python3
"""Rewrites profiles/tables/sizes.toml, from which a plan estimates its download and its disk.

It reads only the lists of members of the catalogue's large files, and installs nothing.
"""

import asyncio
import io
import re
import threading
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import tomli_w
from rattler import PathsJson
from rattler.networking import Client

from gpusetup.base import folders
from gpusetup.catalog.loading import catalogue_lock, catalogue_profile
from gpusetup.catalog.lock_notes import CUDA_PACKAGES
from gpusetup.catalog.locks import read_lock
from gpusetup.catalog.names import catalogue_names, members
from gpusetup.catalog.resolve_wheels import resolve_wheels
from gpusetup.fetch import index, settings
from gpusetup.fetch.session import Session
from gpusetup.fetch.unlisted_files import RangedFile
from gpusetup.model.artifact import Artifact
from gpusetup.model.frameworks import KINDS
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile, Python

LARGE = 20 * 10**6
BLOCK = 4096
# Packages that bring far more than most do.
HEAVY = ("vllm", "transformers", "bitsandbytes", "onnxruntime-gpu", "opencv-python")
HEAD = """\
# Written by scripts/measure_sizes.py. All figures are bytes.
# unpacked: by package, [archive, on disk] of its large files in the catalogue.
# usual_package: the mean of the catalogue's wheels, without CUDA and the frameworks.
# brings: what a package and its dependencies add to the download of PyTorch.
"""


def on_disk(sizes: Iterable[int]) -> int:
    return sum(-(-size // BLOCK) * BLOCK for size in sizes)


def unpacked_size(artifact: Artifact) -> int:
    if artifact.kind == "conda":
        url = f"{settings.conda_channel_urls()[0]}/{artifact.place}/{artifact.name}"
        paths = asyncio.run(PathsJson.from_remote_url(Client(), url)).paths
        return on_disk(e.size_in_bytes or 0 for e in paths if e.path_type.hardlink)
    session = Session()
    url = index.locate(session, artifact, None, threading.Event())
    local = settings.local_folder(url)
    with zipfile.ZipFile(local or io.BufferedReader(RangedFile(session, url), 1 << 20)) as wheel:
        return on_disk(member.file_size for member in wheel.infolist())


def locks() -> list[Lock]:
    return [read_lock(path) for path in map(catalogue_lock, catalogue_names()) if path.exists()]


def samples() -> list[Artifact]:
    files = (file for lock in locks() for part in lock.parts.values() for file in part.files)
    large = {Artifact.locked(file) for file in files if (file.size or 0) >= LARGE}
    return sorted(large, key=lambda each: (each.package, each.size, each.name))


def brought_by(package: str) -> int:
    """By itself, so that it is the newest, whichever PyTorch that takes."""
    name = members("torch")[-1]
    has = {_stem(file.name) for file in read_lock(catalogue_lock(name)).files(WHEELS)}
    python = catalogue_profile(name).python
    assert python, "PyTorch has one"
    files, _ = resolve_wheels(Profile(package, python=Python(python.version, (package,))))
    return sum(file.size or 0 for file in files if _stem(file.name) not in has)


def _stem(package: str) -> str:
    return re.sub(r"-cu\d+$", "", package)


def usual_package() -> int:
    """The mean of the catalogue's packages that are no part of CUDA or of a framework."""
    wheels = (file for lock in locks() for file in lock.files(WHEELS))
    own = (*CUDA_PACKAGES, *KINDS)
    return int(mean({f.name: f.size or 0 for f in wheels if not f.name.startswith(own)}.values()))


def main() -> None:
    unpacked, artifacts = defaultdict(list), samples()
    with ThreadPoolExecutor(4) as pool:
        for artifact, size in zip(artifacts, pool.map(unpacked_size, artifacts), strict=True):
            unpacked[artifact.package].append([artifact.size, size])
    rows = "".join(f'"{name}" = {pairs}\n' for name, pairs in unpacked.items())
    heavy = {name: brought_by(name) for name in HEAVY}
    brings = tomli_w.dumps({"schema": 1, "usual_package": usual_package(), "brings": heavy})
    table = folders.catalogue() / "tables/sizes.toml"
    table.write_text(f"{HEAD}{brings}\n[unpacked]\n{rows}", "utf-8")


if __name__ == "__main__":
    main()
