"""A profile with more packages than it names."""

from collections.abc import Sequence
from dataclasses import replace

from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.model.profile import Profile


def with_packages(profile: Profile, requirements: Sequence[str]) -> Profile:
    """The same stack with more packages. One that it already names keeps its version."""
    if profile.python is None:
        raise BadInput(
            f"{profile.name} has no Python to put {listed(requirements)} in.",
            "Choose a profile with a framework; `gpusetup profiles` lists them.",
        )
    have = {found.name for found in map(parse, profile.python.packages) if found}
    added = [text for text in requirements if not ((found := parse(text)) and found.name in have)]
    packages = tuple(dict.fromkeys((*profile.python.packages, *added)))
    sources = profile.python.sources
    if sources.replaces_default:  # they are not the project's, so its own index may lack them
        sources = replace(sources, public=(*sources.public, *names_in(added)))
    return replace(profile, python=replace(profile.python, packages=packages, sources=sources))
