"""Has a stack's pip keep to the versions that its framework works with.

pip alone would upgrade NumPy or protobuf for some new package, and only warn afterwards.
"""

from collections.abc import Iterator
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpusetup.base.rendering import render
from gpusetup.fetch.wheels import distributions
from gpusetup.model.profile import Profile
from gpusetup.records.user_packages import CONSTRAINTS, version_of


def write_pins(environment: Path, profile: Profile) -> None:
    (environment / CONSTRAINTS).write_text(constraints_text(environment, profile))
    # As an address, because pip splits a path at its spaces.
    address = (environment / CONSTRAINTS).as_uri()
    (environment / "pip.conf").write_text(render("pip.conf", constraints=address))


def constraints_text(environment: Path, profile: Profile) -> str:
    bounds = sorted(set(_bounds(distributions(environment), profile)))
    return render("constraints.txt", bounds=bounds)


def _bounds(installed: dict[str, Path], profile: Profile) -> Iterator[str]:
    if profile.framework is None:
        return
    core = {canonicalize_name(Requirement(text).name) for text in profile.framework.requirements}
    for project, info in installed.items():
        if project in core or project.startswith("nvidia-"):
            yield f"{project}=={version_of(info)}"
    stated = list(profile.framework.pins)
    for project in core & installed.keys():
        stated += PathDistribution(installed[project]).requires or []
    for bound in map(Requirement, stated):
        project = canonicalize_name(bound.name)
        # Bounds for other platforms and for extras are those that the locked set does not meet.
        applies = (
            bound.specifier.contains(version_of(installed[project]), prereleases=True)
            if project in installed
            else bound.marker is None
        )
        if bound.specifier and applies and "extra" not in str(bound.marker):
            yield f"{project}{bound.specifier}"
