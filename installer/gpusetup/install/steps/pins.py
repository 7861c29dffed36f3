"""Has a stack's pip keep to the versions that its framework works with.

pip alone would upgrade NumPy or protobuf for some new package, and only warn afterwards.
"""

from collections.abc import Iterator
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpusetup.base.rendering import render
from gpusetup.catalog.requirement import names_in
from gpusetup.catalog.stack_bounds import stack_bounds
from gpusetup.fetch.wheels import distributions
from gpusetup.model.profile import Profile
from gpusetup.records.user_packages import CONSTRAINTS, version_of


def write_pins(environment: Path, profile: Profile) -> None:
    (environment / CONSTRAINTS).write_text(constraints_text(environment, profile))
    # As an address, because pip splits a path at its spaces.
    address = (environment / CONSTRAINTS).as_uri()
    (environment / "pip.conf").write_text(render("pip.conf", constraints=address))


def constraints_text(environment: Path, profile: Profile) -> str:
    installed = distributions(environment)
    bounds = sorted(set(_bounds(installed, profile)))
    return render("constraints.txt", bounds=bounds, add_ons=sorted(_add_ons(installed, profile)))


def _add_ons(installed: dict[str, Path], profile: Profile) -> Iterator[str]:
    """Not where the stack has a version outside the bound, which somebody has then asked for."""
    pinned = names_in(profile.framework.pins if profile.framework else ())
    built = (
        [text.partition(" @ ")[0] for text in profile.python.from_source] if profile.python else []
    )
    for project, bound in stack_bounds(profile).items():
        info = installed.get(project)
        if project not in (*pinned, *built) and (
            info is None or bound.versions.contains(version_of(info), prereleases=True)
        ):
            yield str(bound)


def _bounds(installed: dict[str, Path], profile: Profile) -> Iterator[str]:
    if profile.framework is None:
        return
    core = {canonicalize_name(Requirement(text).name) for text in profile.framework.requirements}
    framework_parts = profile.framework.kind.gpu_code_packages
    for project, info in installed.items():
        if project in core or project.startswith(("nvidia-", *framework_parts)):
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
