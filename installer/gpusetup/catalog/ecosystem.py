"""What the packages around a framework need of a stack."""

from packaging.requirements import Requirement

from gpusetup.model.profile import Profile
from gpusetup.model.target import Target


def fitted(wanted: Requirement, profile: Profile, target: Target) -> tuple[list[str], list[str]]:
    """The requirements that give this stack what the user means, and lines that say why."""
    return [str(wanted)], []
