"""Chooses a stack's Python packages with uv, as they were when its framework or project was new."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.utils import canonicalize_name

from gpusetup.base.versions import numbers
from gpusetup.catalog.availability import Availability
from gpusetup.catalog.build_marks import CPU_TAG, build_tag
from gpusetup.catalog.optional_packages import with_optional, without_condas
from gpusetup.catalog.origins import Origins
from gpusetup.catalog.public_files import TOOLS, offering, public_files
from gpusetup.catalog.pylock import Resolution, name_of_unlocked
from gpusetup.catalog.relaxing import Answer, Unresolvable, WheelResolver
from gpusetup.catalog.remarks import remark
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.catalog.same_modules import with_one_of_each
from gpusetup.catalog.source_builds import with_builds_marked
from gpusetup.catalog.unstated_needs import wheels_to_bring
from gpusetup.catalog.wheel_dates import as_of_project, missed_dates
from gpusetup.catalog.wheel_request import WheelQuery
from gpusetup.catalog.wheel_wishes import UNDATED, first_query, required_build
from gpusetup.fetch.listings import Listings
from gpusetup.fetch.sizes import learn_sizes
from gpusetup.fetch.sources import Sources, usable_address
from gpusetup.fetch.variables import variables_in, with_names
from gpusetup.model.artifact import Artifact
from gpusetup.model.lock import LockedFile
from gpusetup.model.profile import NO_SOURCES, Profile

__all__ = ["UNDATED", "Unresolvable", "answer_to", "finished", "resolve_wheels"]


def resolve_wheels(profile: Profile) -> Resolution:
    asked = first_query(profile)
    resolution, lines = answer_to(asked, profile, resolve_wheels)
    # What `add` has brought for a package is named only among the versions that it chose.
    chosen = names_in(asked.python.prefer)
    if brought := [
        text for text in wheels_to_bring(resolution, profile) if names_in([text])[0] in chosen
    ]:
        asked = replace(asked, requirements=(*asked.requirements, *brought))
        resolution, lines = answer_to(asked, profile, resolve_wheels)
    return finished(resolution, lines, profile)


def answer_to(
    asked: WheelQuery, profile: Profile, resolve_public: Callable[[Profile], Resolution]
) -> tuple[Resolution, list[str]]:
    """With lines to say. `resolve_public` chooses what an index of the profile's own lacks."""
    if asked.python.index or asked.python.sources != NO_SOURCES:
        resolution, lines = _from_own_sources(profile, asked, resolve_public)
    else:
        (_, resolution), lines = _answer(profile, asked)
    _require_the_framework(profile, asked, resolution)
    return resolution, lines


def finished(
    resolution: Resolution,
    lines: Sequence[str],
    profile: Profile,
    favoured: Sequence[Container[str]] = (),
) -> Resolution:
    """Says the lines. `favoured` decides among the builds of one module."""
    python = profile.python
    assert python, "only a profile with a Python has wheels"
    said = (*python.packages, *python.prefer)
    resolution, about_builds = with_one_of_each(resolution, said, favoured)
    # Those that uv was asked about are among the lines, each with its reason.
    unsaid = (t for t in _bounds_given_up(profile, resolution) if t not in "\n".join(lines))
    for line in (*lines, *about_builds, *unsaid):
        remark(line)
    # uv has filled these in, and fills them in again at the install.
    own = profile.framework.requirements if profile.framework else ()
    variables = variables_in(" ".join((*own, *python.packages, *python.prefer, *python.overrides)))
    return resolution._replace(
        files=_with_sizes(resolution.files, profile),
        unlocked=tuple(with_names(t, variables) for t in resolution.unlocked),
    )


def _with_sizes(files: Sequence[LockedFile], profile: Profile) -> tuple[LockedFile, ...]:
    """An index need not list them, and most mirrors do not."""
    python = profile.python
    assert python, "only a profile with a Python has wheels"
    private = tuple(file for file in files if file.private)
    sources = Sources(first_index=python.index, named=python.sources, private=private)
    told = learn_sizes((Artifact.locked(file) for file in files if file.size is None), sources)
    return tuple(replace(file, size=told.get(Artifact.locked(file), file.size)) for file in files)


def _from_own_sources(
    profile: Profile, asked: WheelQuery, resolve_public: Callable[[Profile], Resolution]
) -> tuple[Resolution, list[str]]:
    named = asked.python.sources.with_each_address(lambda url: usable_address(url, profile.source))
    named = replace(named, tied={canonicalize_name(name): url for name, url in named.tied.items()})
    python, listings = replace(asked.python, sources=named), Listings(asked.python.index, named)
    listings.read(names_in((*asked.requirements, *named.public, *named.tied)))
    public = public_files(profile, listings, resolve_public) if named.replaces_default else []
    origins = Origins(listings, named.replaces_default, public)
    undated = set() if python.resolve_before else set(named.tied)
    # A tie alone is no reason to fail: perhaps nothing needs that package.
    absent = [name for name in named.tied if not listings.files(name)]
    unasked = set(absent) - set(names_in(asked.requirements))
    with TemporaryDirectory(prefix="gpusetup-") as folder:
        python = replace(python, sources=offering(python, public, Path(folder)))
        asked = replace(asked, python=python, excluded=(*asked.excluded, *sorted(unasked)))
        while True:
            answer, lines = _answer(profile, replace(asked, undated=asked.undated | undated))
            request, resolution = answer
            # A private package is often younger than the framework, or has no date at all.
            hidden = origins.passed_over(resolution.files).keys() - request.undated - undated
            if not (request.before and hidden):
                break
            undated |= hidden
    for name in sorted(unasked):
        lines.append(f"warning: {name} is not on the index that it is tied to, and is left out.")
    if loose := sorted(named.tied.keys() & set(names_in(resolution.unlocked))):
        raise Unresolvable(f"The index that {loose[0]} is tied to gives no hash for it.")
    lines += origins.warnings(resolution.files)
    return resolution._replace(files=tuple(map(origins.marked, resolution.files))), lines


def _answer(profile: Profile, asked: WheelQuery) -> tuple[Answer, list[str]]:
    """With lines that say what could not be had."""
    availability = Availability(asked.python, asked.architecture)
    resolver = WheelResolver(profile, availability)
    # With it, the stack's own setuptools can build a project's source archives.
    if asked.python.resolve_before and availability.offers("wheel"):
        asked = replace(asked, requirements=(*asked.requirements, "wheel"))
    asked = _with_add_ons_at_hand(asked, availability)
    request, from_conda = without_condas(asked, profile.conda.fallback, availability)
    if asked.python.resolve_before:
        request = as_of_project(request, *_framework_alone(profile, request, resolver))
    (answered, resolution), left_out = with_optional(request, resolver)
    there = {*(file.name for file in resolution.files), *map(name_of_unlocked, resolution.unlocked)}
    lines = list(missed_dates(asked, answered, resolution, availability))
    lines += _bounds_given_up(profile, resolution, answered.given_up)
    lines += [
        f"{n} comes from conda-forge: {why}." for n, why in from_conda.items() if n not in there
    ]
    lines += [f"Left out {name}: {why}." for name, why in left_out.items() if name not in there]
    return (answered, with_builds_marked(resolution, profile, availability)), lines


def _with_add_ons_at_hand(asked: WheelQuery, availability: Availability) -> WheelQuery:
    """An index of one's own may number them otherwise. Their own requirements then decide."""
    named = names_in(asked.requirements)
    kept = (
        bound
        for bound in asked.unless_pinned
        if bound.name not in named or availability.usable(bound.name, bound.specifier)
    )
    return replace(asked, unless_pinned=tuple(kept))


def _framework_alone(profile: Profile, asked: WheelQuery, resolver: WheelResolver) -> Answer:
    if profile.framework is None:
        return asked, Resolution((), ())
    own = (*profile.framework.requirements, *TOOLS)
    # A pin of its own torchvision still counts, since the usual one may not be there.
    bounds = tuple(bound for bound in asked.bounds if bound.name in names_in(own))
    python = replace(asked.python, resolve_before=None)
    alone = replace(asked, python=python, requirements=own, bounds=bounds)
    return resolver.best(alone, pin_parents=False)


def _require_the_framework(profile: Profile, asked: WheelQuery, resolution: Resolution) -> None:
    """The plan has judged one release and build, which an override or an index could undo."""
    framework, tag = profile.framework, required_build(profile)
    if framework is None:
        return
    overridden = set(names_in(asked.python.overrides)) & set(framework.kind.packages)
    add_ons = {bound.name: bound.specifier for bound in asked.unless_pinned}
    for file in resolution.files:
        wanted = numbers(framework.version)
        if file.name in overridden and numbers(file.version)[: len(wanted)] != wanted:
            raise Unresolvable(
                f"python.overrides would make {file.name} {file.version} of {framework.version}.",
                "Choose the release with framework.version instead.",
            )
        build = file.version.partition("+")[2].partition(".")[0]
        is_named = file.name == framework.name and re.fullmatch(r"cpu|(cu|rocm)\d+", build)
        if is_named and profile.cuda and build != build_tag(profile.cuda.release):
            raise Unresolvable(
                f"The sources of {profile.name} give {file.name} {file.version}, "
                f"which is not the build for CUDA {profile.cuda.release}.",
                "Name the build that you mean with python.index."
                + (
                    " That one is for a stack that is installed with --cpu."
                    if build == CPU_TAG
                    else ""
                ),
            )
        is_its_own = file.name in framework.kind.installed_with and file.name in add_ons
        if tag and is_its_own and file.version in add_ons[file.name] and tag not in file.version:
            raise Unresolvable(
                f"{file.name} {file.version} is not built for {framework.name}'s {tag}.",
                f"Check that python.index has that build of {file.name} too.",
            )


def _bounds_given_up(
    profile: Profile, resolution: Resolution, reasons: Mapping[str, str] | None = None
) -> Iterator[str]:
    versions = {file.name: file.version for file in resolution.files}
    for bound in map(parse, profile.python.prefer if profile.python else ()):
        version = bound and versions.get(bound.name)
        if bound and version and not bound.specifier.contains(version, True):
            why = (reasons or {}).get(bound.name, "")
            yield f"{bound} does not work in {profile.name}; taking {version}. {why}".rstrip()
