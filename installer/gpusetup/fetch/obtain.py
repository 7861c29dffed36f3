"""Brings one file into the cache: from disk, or else from the network."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.base import folders, log
from gpusetup.base.errors import Failure, Unreachable
from gpusetup.fetch import cache, settings
from gpusetup.fetch.checking import copy_and_hash, mismatch
from gpusetup.fetch.partial_file import Follower
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact

if TYPE_CHECKING:
    from gpusetup.fetch.session import Session

Report = Callable[[int, int | None], None]

NVIDIA_HINT = (
    "Nothing was changed. --user needs no NVIDIA host for most profiles; --mirror URL names "
    "another host; --from DIR takes files that you downloaded elsewhere."
)
INDEX_HINT = (
    "Nothing was changed, and the next run resumes. Check your network, proxy, pip index and "
    ".condarc settings; or install --from a bundle made elsewhere with `gpusetup bundle`."
)


class Obtainer:
    def __init__(self, sources: Sources, stop: threading.Event) -> None:
        self._sources, self._stop = sources, stop
        self._opening = threading.Lock()

    @cached_property
    def _session(self) -> "Session":
        from gpusetup.fetch.session import Session  # requests is slow to import

        return Session()

    def session(self) -> "Session":
        with self._opening:
            return self._session

    def obtain(self, artifact: Artifact, report: Report, follower: Follower | None = None) -> bool:
        """Says whether the file is the download that the follower was last told to begin."""
        with cache.alone_with(artifact, self._stop):
            if cache.has(artifact) or cache.recheck(artifact):
                report(cache.path_of(artifact).stat().st_size, None)
                return False
            rejected = []
            for path in self._on_disk(artifact):
                if not (problem := self._copy(artifact, path, report)):
                    return False
                rejected.append(f"{folders.tilde(path)} {problem}.")
                log.say(f"warning: {rejected[-1]}")
            try:
                return self._download_from_any(artifact, report, follower)
            except Failure as error:
                hint = error.hint or (NVIDIA_HINT if artifact.kind == "nvidia" else INDEX_HINT)
                raise type(error)(" ".join([*rejected, error.message]), hint) from None

    def _on_disk(self, artifact: Artifact) -> list[Path]:
        found = self._sources.on_disk(artifact.name)
        if artifact.kind == "wheel":
            links = (*self._sources.named.find_links, *settings.pip_settings().find_links)
            places = map(settings.local_folder, links)
            found += [place / artifact.name for place in places if place]
        return list(filter(os.path.isfile, found))

    def _copy(self, artifact: Artifact, path: Path, report: Report) -> str | None:
        """Returns what is wrong with the file, if anything."""
        copy = cache.path_of(artifact).with_name(f"{artifact.name}.copy")
        try:
            source = path.open("rb")
        except OSError as error:
            return f"cannot be read ({error.strerror})"
        try:
            with source:
                sha256 = copy_and_hash(source, copy)
            if sha256 != artifact.sha256:
                return mismatch(artifact, copy, sha256)
            report(copy.stat().st_size, None)
            cache.admit(artifact, copy)
            return None
        finally:
            copy.unlink(missing_ok=True)

    def _download_from_any(
        self, artifact: Artifact, report: Report, follower: Follower | None
    ) -> bool:
        failures = []
        for url in self._addresses(artifact):
            try:
                return self._download(artifact, url, report, follower)
            except Unreachable as error:
                log.write(error.message)
                failures.append(error)
        raise failures[-1]

    def _download(
        self, artifact: Artifact, url: str, report: Report, follower: Follower | None
    ) -> bool:
        if (path := settings.local_folder(url)) is not None:
            if problem := self._copy(artifact, path, report):
                raise Unreachable(f"{path} {problem}.")
            return False
        from gpusetup.fetch.download import Download

        partial = cache.path_of(artifact).with_name(f"{artifact.name}.part")
        while True:
            download = Download(
                self.session(), url, partial, artifact.size, self._stop, report, follower
            )
            if (sha256 := download.run()) == artifact.sha256:
                cache.admit(artifact, partial)
                return True
            problem = mismatch(artifact, partial, sha256)
            partial.unlink()
            # What an earlier run left may have been the wrong bytes, so that is worth a fresh try.
            if not download.resumed:
                raise Unreachable(f"The download from {url} {problem}. It was thrown away.")

    def _addresses(self, artifact: Artifact) -> Iterable[str]:
        url = self._sources.mirrored(artifact.place)
        if self._sources.offline and not url.startswith("file:"):
            raise Failure(
                f"{artifact.name} is not in the cache or on disk, and --offline forbids fetching.",
                "Install --from a bundle made with `gpusetup bundle`, or leave out --offline.",
            )
        if artifact.kind == "conda":
            with self._opening:
                channels = settings.conda_channel_urls()
            return [f"{channel}/{artifact.place}/{artifact.name}" for channel in channels]
        if artifact.kind == "wheel":
            from gpusetup.fetch.index import locations

            is_private = artifact in map(Artifact.locked, self._sources.private)
            only = self._sources.usable() if is_private else None
            return locations(self.session(), artifact, self._sources.first_index, self._stop, only)
        return [url]
