"""What a plan downloads, and what room it takes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache as remembered
from pathlib import Path

from gpusetup.base import folders
from gpusetup.fetch import cache, unpacking
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact
from gpusetup.model.lock import WHEELS
from gpusetup.records.recipe import Recipe
from gpusetup.transaction import space
from gpusetup.transaction.step import Step


@dataclass
class DownloadSize:
    bytes: int = 0
    is_estimate: bool = False
    unknown_files: int = 0  # whose sizes `bytes` lacks
    unlocked: tuple[str, ...] = ()  # requirements that uv fetches by itself, which it lacks too
    kinds: set[str] = field(default_factory=set)  # of the artifacts

    @property
    def is_exact(self) -> bool:
        return not (self.is_estimate or self.unknown_files or self.unlocked)

    def __add__(self, other: "DownloadSize") -> "DownloadSize":
        return DownloadSize(
            self.bytes + other.bytes,
            self.is_estimate or other.is_estimate,
            self.unknown_files + other.unknown_files,
            (*self.unlocked, *other.unlocked),
            self.kinds | other.kinds,
        )


class Costs:
    """As the machine is when this is made. `told` has the sizes that servers have given."""

    def __init__(
        self,
        steps: list[Step],
        recipe: Recipe | None,
        sources: Sources,
        told: Mapping[Artifact, int],
    ) -> None:
        self._sources, self._told = sources, told
        self._on_disk = remembered(self._size_on_disk)
        wanted = {step: step.artifacts() for step in steps}
        files = dict.fromkeys(each for artifacts in wanted.values() for each in artifacts)
        self.missing = [each for each in files if not self._is_here(each)]
        self.room = space.room_by_folder(steps, lambda artifact: self._size(artifact) or 0)
        sizes = {each: self._size(each) or 0 for each in files}
        # The part of `room` that archives take until they are unpacked.
        self.passing_room = cache.most_room_for(sizes) - sum(
            map(cache.room_for, sizes, sizes.values())
        )
        self.by_step: dict[Step, DownloadSize] = {}
        uncounted = set(self.missing)
        for step, artifacts in wanted.items():
            self.by_step[step] = self._download_of(uncounted.intersection(artifacts))
            uncounted.difference_update(artifacts)
            if recipe:
                self.by_step[step] += self._beyond_the_lock(step, recipe)
        self.download = sum(self.by_step.values(), DownloadSize())

    @property
    def unsized(self) -> list[Artifact]:
        return [each for each in self.missing if self._size(each) is None]

    def _download_of(self, missing: Iterable[Artifact]) -> DownloadSize:
        total = DownloadSize()
        for artifact in missing:
            size = self._size(artifact)
            # With no hash yet, a signed index may still name other files.
            is_unsure = bool(size) and not artifact.sha256
            total += DownloadSize(size or 0, is_unsure, size is None, kinds={artifact.kind})
        return total

    def _beyond_the_lock(self, step: Step, recipe: Recipe) -> DownloadSize:
        part = WHEELS if step.id == "framework" else step.id
        if part in recipe.lock.parts:
            return DownloadSize(unlocked=recipe.lock.parts[part].unlocked)
        if part not in recipe.lock_parts:
            return DownloadSize()
        from gpusetup.catalog.estimating import estimate_part

        estimate = estimate_part(recipe.whole_profile, part)
        likely = {Artifact.locked(file): file.size or 0 for file in estimate.files}
        missing = {
            artifact: size
            for artifact, size in likely.items()
            if not (estimate.is_same_release and unpacking.was_unpacked(artifact))
        }
        more = int(estimate.more * cache.GROWTH)
        self.room[folders.cache()] += more + sum(
            map(cache.unpacked_size, missing, missing.values())
        )
        for folder in step.room(lambda _: 0):
            if space.device_of(folder) != space.device_of(folders.cache()):
                self.room[folder] += more + space.copied_into(folder, [*likely], likely.__getitem__)
        kind = "wheel" if part == WHEELS else "conda"
        return DownloadSize(sum(missing.values()) + estimate.more, True, kinds={kind})

    def _is_here(self, artifact: Artifact) -> bool:
        return unpacking.is_at_hand(artifact) or self._on_disk(artifact) is not None

    def _size(self, artifact: Artifact) -> int | None:
        known = cache.known_size(artifact)
        return self._told.get(artifact, self._on_disk(artifact)) if known is None else known

    def _size_on_disk(self, artifact: Artifact) -> int | None:
        """In the bundle, the folder of --from, or ~/Downloads."""
        if self._sources.bundle and (size := _sizes_in(self._sources.bundle)(artifact)):
            return size
        sizes = (path.stat().st_size for path in self._sources.on_disk(artifact.name))
        return next((size for size in sizes if artifact.size in (None, size)), None)


@remembered
def _sizes_in(bundle: Path) -> Callable[[Artifact], int | None]:
    from gpusetup.fetch.bundle_archive import BundleArchive

    return BundleArchive(bundle).size_of
