"""Takes some of a stack's packages to the newest versions that work with the rest."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpusetup.catalog.add_ons import is_cuda_wheel
from gpusetup.catalog.conflicts import explained, held_back, rival_frameworks
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.relaxing import Unresolvable
from gpusetup.catalog.requirement import exact_version, names_in, parse
from gpusetup.catalog.resolve_wheels import answer_to, finished
from gpusetup.catalog.stack_bounds import StackBound, stack_bounds
from gpusetup.catalog.unstated_needs import broken_bounds, wheels_to_bring
from gpusetup.catalog.wheel_request import WheelQuery
from gpusetup.catalog.wheel_wishes import first_query
from gpusetup.model.profile import Profile

_CUDA_SUFFIXES = ("-cu11", "-cu12", "-cu13")


def resolve_newest(
    profile: Profile, present: Mapping[str, str], free: Collection[str]
) -> Resolution:
    """`present` has the stack's versions, which stay where they can; those in `free` do not."""
    python = profile.python
    assert python, "only a profile with a Python has wheels"
    # As a bound, the pin of an indirect dependency would hold back whatever needs a later one.
    named, prefer, wishes = names_in(python.packages), [], {}
    for text in python.prefer:
        found = parse(text)
        pin = found and found.name not in named and exact_version(found)
        if found and pin and present.get(found.name, pin) == pin:
            wishes[found.name] = pin
        else:
            prefer.append(text)
    profile = replace(profile, python=replace(python, prefer=tuple(prefer)))
    return newest_within_bounds(profile, present, free, wishes)


def newest_within_bounds(
    profile: Profile,
    present: Mapping[str, str],
    free: Collection[str],
    wishes: Mapping[str, str] | None = None,
) -> Resolution:
    """Here all of python.prefer binds. `wishes` are versions to take where nothing objects."""
    choice = _NewestChoice(profile, present, set(map(canonicalize_name, free)), wishes or {})
    return choice.resolve()


class _NewestChoice:
    def __init__(
        self,
        profile: Profile,
        present: Mapping[str, str],
        free: set[str],
        wishes: Mapping[str, str],
    ) -> None:
        self._profile, self._present, self._wishes = profile, present, wishes
        self._fixed = {n: v for n, v in present.items() if _is_frameworks(n, profile)}
        self._free = free - self._fixed.keys()
        self._staying = {n: v for n, v in present.items() if n not in self._free}
        self._lines: list[str] = []

    def resolve(self) -> Resolution:
        asked = self._query()
        try:
            resolution, lines = self._with_unstated_needs(asked, *self._answer(asked))
        except Unresolvable as error:
            raise explained(error, self._profile, asked, self._free, self._present) from None
        named = set(names_in(asked.python.packages))
        lines += held_back(resolution, self._profile, asked, named & self._free)
        favoured = (named & self._free, named & self._present.keys(), self._wishes)
        return finished(resolution, [*self._lines, *lines], self._profile, favoured)

    def _answer(self, asked: WheelQuery) -> tuple[Resolution, list[str]]:
        def resolve_public(bare: Profile) -> Resolution:
            return newest_within_bounds(bare, self._present, self._free, self._wishes)

        return answer_to(asked, self._profile, resolve_public)

    def _query(self) -> WheelQuery:
        asked = first_query(self._profile)
        python = asked.python
        # uv settles them in this order, so that the later ones give way.
        requirements = sorted(
            asked.requirements, key=lambda t: self._free.isdisjoint(names_in([t]))
        )
        requirements += ["wheel"] if python.resolve_before and "wheel" in self._present else []
        optional = tuple(name for name in python.optional if name not in self._present)
        asked = replace(
            asked,
            python=replace(python, resolve_before=None, optional=optional),
            requirements=tuple(requirements),
            constraints=(*asked.constraints, *self._framework_as_it_is()),
            preferred={n: v for n, v in self._wishes.items() if n not in self._free}
            | self._staying,
            before=None,
            may_build=False,
            keeps_preferred=False,
        )
        for bound in stack_bounds(self._profile).values():
            asked = self._within(bound, asked)
        return asked

    def _framework_as_it_is(self) -> Iterator[str]:
        yield from (f"{kind.name}<0" for kind in rival_frameworks(self._profile, self._present))
        for name, version in self._fixed.items():
            yield f"{name}=={version}"
            # The wheels of one library for two versions of CUDA overwrite each other's files.
            if is_cuda_wheel(name) and (stem := re.sub(r"-cu\d+$", "", name)) != name:
                rivals = (stem + suffix for suffix in _CUDA_SUFFIXES)
                yield from (f"{rival}<0" for rival in rivals if rival not in self._present)

    def _within(self, bound: StackBound, asked: WheelQuery) -> WheelQuery:
        """What is there stays, and what the profile insists on wins."""
        name, has = bound.package, self._staying.get(bound.package)
        insisted = replace(asked, bounds=()).asked_of(name)
        if any(each.url for each in insisted) or (has and not bound.versions.contains(has, True)):
            return asked
        # Its own requirement for the framework decides, as an index may number it otherwise.
        if any(each.name == name for each in asked.unless_pinned):
            return asked
        versions = SpecifierSet(",".join(str(each.specifier) for each in insisted))
        if versions and not bound.admits(versions):
            if bound.is_firm:
                self._lines.append(f"warning: {bound.sentence} Took {name}{versions}, as asked.")
            return asked
        kept = (each for each in asked.bounds if each.name != name or bound.admits(each.specifier))
        return replace(asked, bounds=tuple(kept), constraints=(*asked.constraints, str(bound)))

    def _with_unstated_needs(
        self, asked: WheelQuery, resolution: Resolution, lines: list[str]
    ) -> tuple[Resolution, list[str]]:
        tried: set[str] = set()
        while need := next((n for n in self._unmet(resolution) if str(n[1]) not in tried), None):
            package, wanted = need
            tried.add(str(wanted))
            kept = (b for b in asked.bounds if b.name != wanted.name or not exact_version(b))
            other = replace(
                asked, requirements=(*asked.requirements, str(wanted)), bounds=tuple(kept)
            )
            try:
                (resolution, lines), asked = self._answer(other), other
            except Unresolvable:
                self._lines.append(f"warning: {package} needs {wanted}, which cannot be had here.")
            else:
                if wanted.name not in self._present or wanted.name in self._moved(resolution):
                    self._lines.append(f"{package} also needs {wanted}.")
        return resolution, lines

    def _unmet(self, resolution: Resolution) -> Iterator[tuple[str, Requirement]]:
        """Each with the package that needs it. What was amiss before stays so."""
        moved = self._moved(resolution)
        for package, bound in broken_bounds(resolution):
            if moved & {package, bound.name}:
                yield package, bound
        for text, package in wheels_to_bring(resolution, self._profile).items():
            wheel = Requirement(text)
            if wheel.name in self._present:
                yield package, Requirement(f"{wheel.name}=={self._present[wheel.name]}")
            elif package in moved:
                yield package, wheel

    def _moved(self, resolution: Resolution) -> set[str]:
        return {f.name for f in resolution.files if self._present.get(f.name) != f.version}


def _is_frameworks(package: str, profile: Profile) -> bool:
    if is_cuda_wheel(package) or (framework := profile.framework) is None:
        return is_cuda_wheel(package)
    is_named = package in names_in(framework.requirements)
    return is_named or package.startswith(framework.kind.gpu_code_packages)
