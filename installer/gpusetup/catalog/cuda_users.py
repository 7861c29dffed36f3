"""A stack with no framework, for packages such as CuPy that load CUDA but do not bring it."""

from collections.abc import Sequence

from packaging.requirements import Requirement

from gpusetup.model.profile import Profile
from gpusetup.model.target import Target


def is_cuda_user(name: str) -> bool:
    return False


def profile_for_cuda_users(
    requirements: Sequence[Requirement], date: str | None, target: Target
) -> Profile | None:
    """None if none of them is such a package."""
    return None
