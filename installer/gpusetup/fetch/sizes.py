"""Asks servers for the sizes that no lock or listing gives."""

import re
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import requests

from gpusetup.base.errors import Unreachable
from gpusetup.fetch import cache, index, settings
from gpusetup.fetch.session import Session
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact

_AT_ONCE = 16


def learn_sizes(artifacts: Iterable[Artifact], sources: Sources) -> dict[Artifact, int]:
    """Leaves out what it cannot learn: the download says why a file is not to be had."""
    session, stop, wanted = Session(), threading.Event(), list(artifacts)

    def size_of(artifact: Artifact) -> int | None:
        if (size := cache.known_size(artifact)) is not None:
            return size
        try:
            return _size_at(session, _address(session, artifact, sources, stop))
        except (Unreachable, OSError, requests.RequestException):
            return None

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        found = zip(wanted, pool.map(size_of, wanted), strict=True)
        return {artifact: size for artifact, size in found if size is not None}
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _address(session: Session, artifact: Artifact, sources: Sources, stop: threading.Event) -> str:
    if artifact.kind == "nvidia":
        return sources.mirrored(artifact.place)
    if artifact.kind == "conda":
        return f"{settings.conda_channel_urls()[0]}/{artifact.place}/{artifact.name}"
    for folder in filter(None, map(settings.local_folder, settings.pip_settings().find_links)):
        if (folder / artifact.name).is_file():
            return (folder / artifact.name).absolute().as_uri()
    is_private = artifact in map(Artifact.locked, sources.private)
    only = sources.usable() if is_private else None
    return index.locate(session, artifact, sources.first_index, stop, only)


def _size_at(session: Session, url: str) -> int | None:
    """By asking for one byte, since an address that is signed for GET refuses HEAD."""
    if path := settings.local_folder(url):
        return path.stat().st_size
    with session.get(url, {"Range": "bytes=0-0", "Accept-Encoding": "identity"}) as response:
        headers = response.headers
        is_page = "html" in headers.get("Content-Type", "")
        if is_page or headers.get("Content-Encoding", "identity") != "identity":
            return None
        if whole := re.fullmatch(r"bytes 0-0/(\d+)", headers.get("Content-Range", "")):
            response.raw.read(1)  # so that the connection serves the next one
            return int(whole[1])
        length = headers.get("Content-Length", "")
        return int(length) if response.status_code == 200 and length.isdecimal() else None
