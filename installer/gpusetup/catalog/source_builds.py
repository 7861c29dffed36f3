"""Which source archives can be built only against the finished stack."""

from dataclasses import replace

from gpusetup.catalog.add_ons import is_listed
from gpusetup.catalog.availability import Availability
from gpusetup.catalog.pylock import Resolution
from gpusetup.model.lock import LockedFile
from gpusetup.model.profile import Profile


def kind_of_build(file: LockedFile, profile: Profile, availability: Availability) -> str:
    """The value of `LockedFile.build`."""
    if file.file.endswith(".whl"):
        return ""
    contents = availability.source(file.name, file.version)
    if contents.takes_nvcc or is_listed(file.name, "needs_nvcc"):
        return "cuda" if profile.cuda else "plain"
    return "plain" if contents.needs_framework else ""


def with_builds_marked(
    resolution: Resolution, profile: Profile, availability: Availability
) -> Resolution:
    availability.read(file.name for file in resolution.files if not file.file.endswith(".whl"))
    files = (replace(f, build=kind_of_build(f, profile, availability)) for f in resolution.files)
    return resolution._replace(files=tuple(files))
