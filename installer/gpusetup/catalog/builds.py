"""Chooses among the builds of one release of a framework."""

from dataclasses import replace

from gpusetup.base.errors import BadInput
from gpusetup.base.versions import major_of, numbers, release_of
from gpusetup.catalog import names
from gpusetup.catalog.build import build_profile
from gpusetup.catalog.build_marks import read_framework_file
from gpusetup.catalog.fit import judge, serves
from gpusetup.catalog.loading import cuda_builds, with_build, without_build_index
from gpusetup.model import defaults
from gpusetup.model.profile import Profile
from gpusetup.model.target import Target

__all__ = ["fitting_build", "name_of_build", "with_build", "with_framework_file"]


def fitting_build(
    profile: Profile, target: Target, preferred_cuda: str | None = None
) -> Profile | None:
    """The profile itself if it serves, else the best other build of its release that does."""
    if serves(profile, target):
        return profile
    releases, preferred = cuda_builds(profile), release_of(preferred_cuda or "")
    builds = {cuda: with_build(profile, cuda) for cuda in releases}

    def cost(cuda: str) -> tuple[object, ...]:
        fit = judge(builds[cuda], target)
        return (
            len(fit.unfit),
            cuda != preferred,
            fit.needs_jit,
            len(fit.warnings),
            major_of(cuda) != major_of(preferred or releases[0]),
            [-number for number in numbers(cuda)],
        )

    serving = [cuda for cuda in releases if serves(builds[cuda], target)]
    return builds[min(serving, key=cost)] if serving else None


def name_of_build(profile: Profile) -> str:
    """What --profile takes for this release and build."""
    framework, cuda = profile.framework, profile.cuda
    assert framework and cuda, "only a framework for a GPU has builds"
    return names.build_name(framework.name, framework.version, cuda.release)


def with_framework_file(profile: Profile, url: str) -> Profile:
    """Its name gives the version, CUDA and Python. Raises WrongValue where those cannot be."""
    file = read_framework_file(url)
    if not (file and profile.framework and file.framework == profile.framework.name):
        raise BadInput(f"{url} is not a wheel of {profile.name}'s framework.")
    others = defaults.default_framework(file.framework, file.version, profile.cuda).requirements[1:]
    document = {"framework": {"requirements": (f"{file.package} @ {url}", *others)}}
    built = build_profile(
        profile.name, document, without_build_index(profile, bool(file.build_index))
    )
    return replace(
        built,
        description=profile.description,
        source=profile.source,
        notes=profile.notes,
        evidence=profile.evidence,
    )
