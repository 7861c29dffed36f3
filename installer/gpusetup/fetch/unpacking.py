"""Whether the cache has a file in the form that an install needs."""

from gpusetup.fetch import cache, conda_packages, unpacked_wheels
from gpusetup.model.artifact import Artifact


def unpacks(artifact: Artifact) -> bool:
    """Source archives and NVIDIA's files are used as they are."""
    is_wheel = artifact.kind == "wheel" and artifact.name.endswith(".whl")
    return (is_wheel or artifact.kind == "conda") and not artifact.stays_packed


def was_unpacked(artifact: Artifact) -> bool:
    """Quick, as it does not look at what has become of the files."""
    if artifact.kind == "conda":
        return unpacks(artifact) and cache.sealed_at(artifact) is not None
    return unpacks(artifact) and unpacked_wheels.folder_of(artifact).is_dir()


def is_unpacked(artifact: Artifact) -> bool:
    if artifact.kind == "conda":
        return unpacks(artifact) and conda_packages.is_intact(artifact)
    return unpacks(artifact) and unpacked_wheels.is_intact(artifact)


def is_at_hand(artifact: Artifact) -> bool:
    return cache.has(artifact) or is_unpacked(artifact)
