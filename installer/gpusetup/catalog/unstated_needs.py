"""What the chosen versions of packages need, and their metadata does not say."""

from collections.abc import Iterator

from packaging.requirements import Requirement

from gpusetup.base.versions import numbers
from gpusetup.catalog.add_ons import unstated_bounds
from gpusetup.catalog.cuda_followers import lacking_wheels, range_of
from gpusetup.catalog.pylock import Resolution
from gpusetup.model.profile import Profile


def broken_bounds(resolution: Resolution) -> Iterator[tuple[str, Requirement]]:
    """Each with the package that needs it."""
    versions = {file.name: file.version for file in resolution.files}
    for name, version in versions.items():
        texts = list(releases.prefer) if (releases := range_of(name, version)) else []
        for mended_in, bounds in unstated_bounds(name).items():
            texts += bounds if mended_in == "never" or numbers(version) < numbers(mended_in) else ()
        for bound in map(Requirement, texts):
            if bound.name in versions and not bound.specifier.contains(versions[bound.name], True):
                yield name, bound


def wheels_to_bring(resolution: Resolution, profile: Profile) -> dict[str, str]:
    """Requirements for NVIDIA's wheels, each with a package that loads a library of it."""
    versions = {file.name: file.version for file in resolution.files}
    return {
        wheel: name
        for name, version in versions.items()
        if (releases := range_of(name, version))
        for wheel in lacking_wheels(releases, profile, versions)
    }
