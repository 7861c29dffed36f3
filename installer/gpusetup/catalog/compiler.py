"""The compiler that matches a stack's CUDA."""

from dataclasses import replace

from gpusetup.base.errors import BadInput
from gpusetup.model.profile import Profile


def with_nvcc(profile: Profile) -> Profile:
    if profile.cuda is None:
        raise BadInput(f"{profile.name} has no CUDA, so no nvcc matches it.", "Leave out --nvcc.")
    return replace(profile, cuda=replace(profile.cuda, nvcc=True))
