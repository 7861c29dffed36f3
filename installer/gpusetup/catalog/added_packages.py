"""A profile with more packages than it names."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.model.additions import Additions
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


def with_additions(profile: Profile, added: Additions) -> Profile:
    if (python := profile.python) is None:
        return profile
    built = [each.name for each in added.sources]
    replaced = {*filter(None, map(_name_of, added.packages)), *added.removed, *built}
    required = (text for each in added.sources for text in each.requires)
    packages = (
        *without_named(python.packages, replaced),
        *added.packages,
        *without_named(required, built),
    )
    chosen = {*replaced, *filter(None, map(_name_of, added.versions))}
    from_source = (f"{e.name} @ {e.location}" for e in added.sources if not e.is_editable)
    editable = (each.location for each in added.editable)
    sources = python.sources
    if sources.replaces_default:  # they are not the project's, so its own index may lack them
        sources = replace(sources, public=(*sources.public, *names_in(added.packages)))
    python = replace(
        python,
        packages=tuple(dict.fromkeys(packages)),
        prefer=(*without_named(python.prefer, chosen), *added.versions),
        optional=tuple(name for name in python.optional if name not in replaced),
        from_source=(*without_named(python.from_source, replaced), *from_source),
        local=tuple(dict.fromkeys((*python.local, *editable))),
        sources=sources,
    )
    return replace(profile, python=python)


def without_named(requirements: Iterable[str], names: Collection[str]) -> list[str]:
    return [text for text in requirements if _name_of(text) not in names]


def _name_of(requirement: str) -> str | None:
    return found.name if (found := parse(requirement)) else None
