"""Gets all of a run's files, and unpacks each as early as it can."""

import os
import threading
from collections.abc import Iterable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.base import log
from gpusetup.fetch import cache, conda_packages, unpacked_wheels, unpacking
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact

if TYPE_CHECKING:
    from gpusetup.fetch.bytecode import EarlyBytecode
    from gpusetup.fetch.obtain import Obtainer
    from gpusetup.fetch.progress import Progress
    from gpusetup.fetch.wheel_draft import WheelDraft

_CORES = len(os.sched_getaffinity(0))
# Small files wait for answers more than for bytes, so they have a queue of their own.
LARGE = 64 << 20
DOWNLOADS = 6  # of small files
# Few, so that a slow link brings them in our order.
LARGE_DOWNLOADS = 2
# Those that arrive or unpack. It keeps archives from piling up where the network is the faster.
LARGE_FILES = min(max(_CORES, 3), 6)
# The bzip2 decoder uses several cores; more at once would only cost memory.
UNPACKERS = min(max(_CORES, 2), 3)


class Fetcher:
    def __init__(self, sources: Sources, keep_archives: bool = True) -> None:
        """Without `keep_archives`, a large one that it brings is deleted once it is unpacked."""
        self.sources, self._keep_archives = sources, keep_archives
        self.stop = threading.Event()
        self._small, self._large = ThreadPoolExecutor(DOWNLOADS), ThreadPoolExecutor(LARGE_FILES)
        self._large_downloads = threading.Semaphore(LARGE_DOWNLOADS)
        self._cuda_unpackers = ThreadPoolExecutor(UNPACKERS)
        self._unpacking: dict[Artifact, Future[None]] = {}
        self._to_delete: set[Artifact] = set()
        self._ready: set[Artifact] = set()
        self._bytecode: EarlyBytecode | None = None

    @cached_property
    def obtainer(self) -> "Obtainer":
        from gpusetup.fetch.obtain import Obtainer

        return Obtainer(self.sources, self.stop)

    def expected_size(self, artifact: Artifact) -> int:
        return cache.known_size(artifact) or 0

    def fetch(self, artifacts: Iterable[Artifact], unpack: bool = True) -> None:
        """Returns once every file is checked. CUDA's conda packages may still be unpacking."""
        wanted = sorted(dict.fromkeys(artifacts), key=_slowest_first)
        if unpack:
            self._ready.update(filter(unpacking.is_unpacked, wanted))
            for artifact in filter(unpacking.was_unpacked, wanted):
                if artifact not in self._ready:
                    log.say(f"The cache's copy of {artifact.name} was changed, and is replaced.")
            if not self._keep_archives:
                wanted = [artifact for artifact in wanted if artifact not in self._ready]
        missing = [artifact for artifact in wanted if not cache.has(artifact)]
        if not self._keep_archives:
            packed = {artifact.sha256 for artifact in wanted if artifact.stays_packed}
            self._to_delete.update(each for each in missing if each.sha256 not in packed)
        jobs: dict[Artifact, Future[None]] = {}

        def start(artifact: Artifact, progress: "Progress | None" = None) -> None:
            queue = self._large if _is_large(artifact) else self._small
            jobs[artifact] = queue.submit(self._get, artifact, unpack, progress)

        with ExitStack() as ending:
            ending.push(lambda failure, *_: self.stop.set() if failure else None)
            if self.sources.bundle:
                from gpusetup.fetch.bundle_archive import BundleArchive

                BundleArchive(self.sources.bundle).copy_to_cache(missing, start)
            progress = None
            if missing := [artifact for artifact in missing if artifact not in jobs]:
                from gpusetup.fetch.progress import Progress

                progress, _ = Progress(missing), self.obtainer
                ending.push(lambda failure, *_: progress.close(not failure) if progress else None)
            for artifact in [artifact for artifact in wanted if artifact not in jobs]:
                start(artifact, progress if artifact in missing else None)
            _await(jobs.values())

    def unpacked(self, artifacts: Iterable[Artifact]) -> None:
        """Waits until these are ready to be linked."""
        _await([self._unpacking[each] for each in artifacts if each in self._unpacking])

    def is_ready(self, artifact: Artifact) -> bool:
        """Whether it is checked and unpacked by now. Any thread may ask."""
        return artifact in self._ready

    def compile_early(
        self, module: str, python: Artifact, wheels: list[Artifact]
    ) -> "EarlyBytecode":
        """Has `fetch` start on that module's bytecode once it has unpacked what that needs."""
        from gpusetup.fetch.bytecode import EarlyBytecode

        self._bytecode = EarlyBytecode(module, python, wheels)
        return self._bytecode

    @property
    def is_unpacking(self) -> bool:
        return not all(job.done() for job in self._unpacking.values())

    def path(self, artifact: Artifact) -> Path:
        return cache.path_of(artifact)

    def close(self) -> None:
        self.stop.set()
        for pool in (self._small, self._large, self._cuda_unpackers):
            pool.shutdown(cancel_futures=True)
        if self._bytecode:
            self._bytecode.close()

    def _get(self, artifact: Artifact, unpack: bool, progress: "Progress | None") -> None:
        if not (unpack and unpacking.unpacks(artifact)) or artifact in self._ready:
            self._obtain(artifact, progress)
        elif artifact.kind == "wheel":
            self._get_wheel(artifact, progress)
        else:
            self._obtain(artifact, progress)
            if artifact.is_cuda:  # the steps before its own need not wait for it
                job = self._cuda_unpackers.submit(self._unpack_conda, artifact)
                self._unpacking[artifact] = job
            else:
                self._unpack_conda(artifact)

    def _get_wheel(self, wheel: Artifact, progress: "Progress | None") -> None:
        from gpusetup.fetch.wheel_draft import WheelDraft

        with cache.alone_with(wheel, self.stop, "unpacking"):
            if self._keep_archives or not unpacked_wheels.is_intact(wheel):
                with WheelDraft(wheel, self.stop) as draft:
                    draft.complete(has_followed=self._obtain(wheel, progress, draft))
            self._finish(wheel)

    def _unpack_conda(self, package: Artifact) -> None:
        with cache.alone_with(package, self.stop, "unpacking"):
            conda_packages.unpack(package, self.stop)
            self._finish(package)

    def _finish(self, artifact: Artifact) -> None:
        self._ready.add(artifact)
        if self._bytecode:
            self._bytecode.start_if_among(self._ready)
        if artifact in self._to_delete:
            cache.drop_if_large(artifact)

    def _obtain(
        self,
        artifact: Artifact,
        progress: "Progress | None",
        draft: "WheelDraft | None" = None,
    ) -> bool:
        """Says whether the draft has followed the file."""
        if progress is None:
            return False
        with self._large_downloads if _is_large(artifact) else nullcontext():
            return self.obtainer.obtain(artifact, partial(progress.update, artifact), draft)


def _await(jobs: Iterable[Future[None]]) -> None:
    running = set(jobs)
    while running:
        # In spells, since a signal that reaches another thread does not end a wait.
        done, running = wait(running, timeout=0.2, return_when=FIRST_EXCEPTION)
        for job in done:
            job.result()


def _is_large(artifact: Artifact) -> bool:
    """NVIDIA's files come from another host, and so take no turns with these."""
    return artifact.kind != "nvidia" and (artifact.size or 0) >= LARGE


def _slowest_first(artifact: Artifact) -> float:
    """NVIDIA's files lead, as the likeliest to fail; then whatever takes longest to unpack."""
    if artifact.kind == "nvidia":
        return float("-inf")
    # After the others, there is still bytecode to compile.
    is_slow = artifact.name.endswith(".bz2") or not artifact.is_cuda
    return -(artifact.size or 0) * (20 if is_slow else 1)
