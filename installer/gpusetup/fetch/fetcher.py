"""Gets all of a run's files, unpacking each while the others are still on their way."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.fetch import cache
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact

if TYPE_CHECKING:
    from gpusetup.fetch.obtain import Obtainer

DOWNLOADS = 6
# uv and the bzip2 decoder use several cores each; more at once would only cost memory.
UNPACKERS = min(max(len(os.sched_getaffinity(0)), 2), 3)
# Smaller wheels are unpacked by the one uv run that links them all.
EARLY_WHEEL = 5 << 20


class Fetcher:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.stop = threading.Event()
        self._unpackers = ThreadPoolExecutor(UNPACKERS)
        # On Linux this lowers only the calling thread, and what that starts.
        self._cuda_unpackers = ThreadPoolExecutor(UNPACKERS, initializer=os.nice, initargs=(10,))
        self._unpacking: dict[Artifact, Future[None]] = {}

    @cached_property
    def obtainer(self) -> "Obtainer":
        from gpusetup.fetch.obtain import Obtainer

        return Obtainer(self.sources, self.stop)

    def expected_size(self, artifact: Artifact) -> int:
        return cache.known_size(artifact) or 0

    def fetch(self, artifacts: Iterable[Artifact], unpack: bool = True) -> None:
        """Returns once every file is in the cache and checked. Unpacking may still go on."""
        wanted = sorted(dict.fromkeys(artifacts), key=_slowest_first)
        then = self._start_unpacking if unpack else lambda artifact: None
        if self.sources.bundle:
            from gpusetup.fetch.bundle_archive import BundleArchive

            lacking = [artifact for artifact in wanted if not cache.has(artifact)]
            BundleArchive(self.sources.bundle).copy_to_cache(lacking, then)
        missing = [artifact for artifact in wanted if not cache.has(artifact)]
        for artifact in wanted:
            if artifact not in missing:
                then(artifact)
        if missing:
            self._obtain_all(missing, then)

    def unpacked(self, artifacts: Iterable[Artifact]) -> None:
        """Waits until these are ready to be linked."""
        for artifact in artifacts:
            if artifact in self._unpacking:
                self._unpacking[artifact].result()

    @property
    def is_unpacking(self) -> bool:
        return not all(job.done() for job in self._unpacking.values())

    def path(self, artifact: Artifact) -> Path:
        return cache.path_of(artifact)

    def close(self) -> None:
        self.stop.set()
        for pool in (self._cuda_unpackers, self._unpackers):
            pool.shutdown(cancel_futures=True)

    def _obtain_all(self, missing: list[Artifact], then: Callable[[Artifact], None]) -> None:
        from gpusetup.fetch.progress import Progress

        obtainer, progress = self.obtainer, Progress(missing)

        def obtain(artifact: Artifact) -> None:
            obtainer.obtain(artifact, partial(progress.update, artifact))
            then(artifact)

        pool, finished = ThreadPoolExecutor(DOWNLOADS), False
        try:
            jobs = {pool.submit(obtain, artifact) for artifact in missing}
            while jobs:
                # In spells, since a signal that reaches another thread does not end a wait.
                done, jobs = wait(jobs, timeout=0.2, return_when=FIRST_EXCEPTION)
                for job in done:
                    job.result()
            finished = True
        finally:
            if not finished:
                self.stop.set()
            pool.shutdown(wait=False, cancel_futures=True)
            progress.close(finished)

    def _start_unpacking(self, artifact: Artifact) -> None:
        if artifact in self._unpacking:
            return
        pool = self._cuda_unpackers if artifact.is_cuda else self._unpackers
        if artifact.kind == "conda":
            from gpusetup.fetch.conda_packages import unpack

            self._unpacking[artifact] = pool.submit(unpack, artifact, self.stop)
        elif artifact.kind == "wheel" and (artifact.size or 0) >= EARLY_WHEEL:
            from gpusetup.fetch.wheels import unpack_early

            self._unpacking[artifact] = pool.submit(unpack_early, artifact, self.sources.python)


def _slowest_first(artifact: Artifact) -> float:
    """NVIDIA's files lead, as the likeliest to fail; then whatever takes longest to unpack."""
    if artifact.kind == "nvidia":
        return float("-inf")
    is_slow = artifact.name.endswith(".bz2") or not artifact.is_cuda  # many files, or bzip2
    return -(artifact.size or 0) * (5 if is_slow else 1)
