"""Chooses the packages of a lock's conda part, to go with its Python and its wheels."""

import re
from collections.abc import Sequence
from contextlib import suppress

from rattler.exceptions import SolverError

from gpusetup.base.errors import Failure
from gpusetup.base.versions import release_of
from gpusetup.catalog.conda_solver import (
    CondaSolver,
    Records,
    dependencies_of,
    plain_errors,
    reached_from,
    same_cuda,
)
from gpusetup.catalog.conda_wishes import INSTALLERS, Wish, wheel_names
from gpusetup.catalog.remarks import remark
from gpusetup.catalog.system_libraries import is_among, system_libraries
from gpusetup.host.pythons import canonical
from gpusetup.model.architectures import X86_64
from gpusetup.model.lock import WHEELS, Lock, LockedFile
from gpusetup.model.profile import Profile

_PINNED_RELEASE = re.compile(r"[ =]+((?:\d+!)?\d+(?:\.\d+)?)")


def resolve_conda_wishes(
    profile: Profile, lock: Lock, wishes: Sequence[Wish]
) -> tuple[LockedFile, ...]:
    with plain_errors(profile.name):
        solving = _Solving(profile, lock)
        records = solving.solve(wishes)
    table, wheels = system_libraries(), wheel_names(lock)

    def is_wheel(name: str) -> bool:
        # The wheel `sox` only runs the program `sox`.
        same_name = canonical(name) in wheels and "python" in dependencies_of(records[name])
        return same_name or not wheels.isdisjoint(table.same_as.get(name, ()))

    def is_lacking(name: str) -> bool:
        has_cuda = bool(profile.libraries) and is_among(name, table.cuda)
        return not (name in INSTALLERS or has_cuda or is_wheel(name))

    wanted = list(dict.fromkeys(wish.name for wish in wishes if wish.name in records))
    for name in filter(is_wheel, wanted):
        remark(f"{name} is among the wheels, so it does not come from conda-forge too.")
    wanted = [name for name in wanted if not is_wheel(name)]
    return reached_from(wanted, records, lambda _, name: is_lacking(name))


class _Solving:
    def __init__(self, profile: Profile, lock: Lock) -> None:
        self._profile = profile
        self._solver = CondaSolver(
            profile.cuda.release if profile.cuda else None, profile.architecture
        )
        table = system_libraries()
        self._held = [
            f"{file.name} =={file.version}"
            for file in lock.files("python")
            if file.name in ("python", *table.runtimes)
        ]
        releases = {file.name: release_of(file.version) for file in lock.files(WHEELS)}
        # What is compiled against another NumPy does not load.
        self._numpy = releases.get("numpy")
        self._held += [f"numpy {self._numpy}.*"] if self._numpy else []
        self._held += same_cuda(profile.cuda) if profile.cuda else []
        same = [(name, wheel) for name, wheels in table.same_as.items() for wheel in wheels]
        same += [(profile.framework.name,) * 2] if profile.framework else []
        self._preferred = [f"{name} {releases[w]}.*" for name, w in same if w in releases]

    def solve(self, wishes: Sequence[Wish]) -> Records:
        with suppress(SolverError):
            return self._solve([wish.spec for wish in wishes])
        specs = self._obtainable(wishes)
        for wish in list(specs):
            if wish.spec != wish.name:
                specs[wish] = self._tightest(wish, specs)
        return self._solve(list(specs.values())) if specs else {}

    def _solve(self, specs: list[str]) -> Records:
        if self._preferred:
            with suppress(SolverError):
                return self._solver.solve(specs, [*self._held, *self._preferred])
        return self._solver.solve(specs, self._held)

    def _obstacle(self, specs: list[str]) -> str | None:
        try:
            self._solver.solve(specs, self._held)
        except SolverError as error:
            return str(error)
        return None

    def _obtainable(self, wishes: Sequence[Wish]) -> dict[Wish, str]:
        """Those that go together in some version, each with its bare name."""
        if self._obstacle([wish.name for wish in wishes]) is None:
            return {wish: wish.name for wish in wishes}
        found: dict[Wish, str] = {}
        for wish in sorted(wishes, key=lambda wish: not wish.required):
            if not self._solver.has(wish.name):
                problem, detail = f"conda-forge has no package called {wish.name}", ""
            elif obstacle := self._obstacle([*found.values(), wish.name]):
                problem = f"No {wish.name} on conda-forge goes with {self._setting(bool(found))}"
                detail = "".join(f"\n  {line[:200]}" for line in obstacle.splitlines()[:12])
            else:
                found[wish] = wish.name
                continue
            if wish.required:
                raise Failure(
                    f"{problem}.{detail}",
                    "Check its name, or take it out of the profile or the project's files and "
                    "install it another way. Only conda-forge is searched, and no other channel.",
                )
            remark(f"warning: {problem}, so it is left out.")
        return found

    def _tightest(self, wish: Wish, specs: dict[Wish, str]) -> str:
        """A project's files pin versions and builds that only other channels have."""
        bound = wish.spec[len(wish.name) :]
        ladder = [wish.spec]
        if version := re.match(r"[ =]+([\d!.]*\d\w*)[ =]+\S", bound):
            ladder.append(f"{wish.name} =={version[1]}")
        if release := _PINNED_RELEASE.match(bound):
            ladder += [f"{wish.name} {v}.*" for v in (release[1], release[1].partition(".")[0])]
        others = [spec for other, spec in specs.items() if other != wish]
        possible = (spec for spec in ladder if self._solver.has(spec))
        taken = next((s for s in possible if not self._obstacle([*others, s])), wish.name)
        if taken != wish.spec:
            instead = "any version" if taken == wish.name else taken
            remark(f"conda-forge has no {wish.spec} for this stack, so {instead} will do.")
        return taken

    def _setting(self, with_others: bool) -> str:
        cuda = self._profile.cuda
        parts = [
            f"Python {self._profile.versions['python']}",
            self._numpy and f"NumPy {self._numpy}",
            f"CUDA {cuda.release}" if cuda else None,
            self._profile.architecture if self._profile.architecture != X86_64 else None,
            "the other conda packages" if with_others else None,
        ]
        return " and ".join(filter(None, parts))
