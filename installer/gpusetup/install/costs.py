"""What a plan downloads, and what room it takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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
        wanted = {step: step.artifacts() for step in steps}
        files = dict.fromkeys(each for artifacts in wanted.values() for each in artifacts)
        at_hand = set(filter(unpacking.is_at_hand, files))
        on_disk = _sizes_on_disk([each for each in files if each not in at_hand], sources)
        self._sizes = {
            each: each.size or cache.known_size(each) or on_disk.get(each) or told.get(each)
            for each in files
        }
        self.missing = [each for each in files if each not in at_hand and each not in on_disk]
        known = {artifact: size or 0 for artifact, size in self._sizes.items()}
        self.room = space.room_by_folder(steps, lambda each: known.get(each, 0), fetched=True)
        in_cache = cache.room_for_all(known)
        self.room[folders.cache()] += in_cache.most
        self.passing_room = in_cache.most - in_cache.lasting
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
        return [each for each in self.missing if self._sizes[each] is None]

    def _download_of(self, missing: Iterable[Artifact]) -> DownloadSize:
        total = DownloadSize()
        for artifact in missing:
            size = self._sizes[artifact]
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


def _sizes_on_disk(artifacts: list[Artifact], sources: Sources) -> dict[Artifact, int]:
    """Of those that are in the bundle, the folder of --from, or ~/Downloads."""
    found = {
        artifact: size
        for artifact in artifacts
        for path in sources.on_disk(artifact.name)
        if artifact.size in (None, size := path.stat().st_size)
    }
    if sources.bundle:
        from gpusetup.fetch.bundle_archive import BundleArchive

        bundle = BundleArchive(sources.bundle)
        found |= {each: whole for each in artifacts if (whole := bundle.size_of(each))}
    return found
