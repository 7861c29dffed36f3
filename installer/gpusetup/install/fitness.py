"""Refuses a stack that cannot work here, before anything is downloaded."""

import os

from gpusetup.base.errors import Refused
from gpusetup.base.versions import major_of
from gpusetup.catalog.builds import fitting_build, name_of_build
from gpusetup.catalog.fit import Fit, check_fit, is_gone
from gpusetup.catalog.loading import load_name
from gpusetup.host import system
from gpusetup.install.request import Request
from gpusetup.model.profile import Profile


class DoesNotFit(Refused):
    def __init__(self, message: str, hint: str, nearest: str | None) -> None:
        super().__init__(message, hint)
        self.nearest = nearest


def require_fit(profile: Profile, request: Request) -> Fit:
    if system.is_jetson():
        raise Refused("This is a Jetson, whose CUDA and frameworks belong to JetPack.")
    fit = check_fit(profile, request.target)
    needs_avx = profile.framework and profile.framework.kind.needs_avx
    if needs_avx and os.uname().machine == "x86_64" and not system.has_avx():
        fit.problems.append(f"{profile.name} needs a processor with AVX, and this one has none.")
    if not request.force:
        _require_movable(profile, fit)
    if fit.problems and not request.force:
        raise DoesNotFit(" ".join(fit.problems), _ways_out(profile, fit, request), fit.nearest)
    return fit


def fit_notes(fit: Fit, profile: Profile) -> list[str]:
    notes = [f"warning: {text}" for text in (*fit.problems, *fit.warnings)]
    if profile.cuda and not fit.checked:
        notes.append("No GPU was found, so fit was not checked. --gpu NAME describes one.")
    return notes


def _require_movable(profile: Profile, fit: Fit) -> None:
    """A move to the next major version would pass the proof, and the code would still fail."""
    if not (profile.immovable and (framework := profile.framework)):
        return
    major = framework.interface or major_of(framework.version)
    nearest = load_name(fit.nearest).framework if fit.nearest else None
    would_leave = framework.interface or (nearest and major_of(nearest.version) != major)
    if would_leave and (way := framework.kind.last_of_major_for_new_gpus.get(major)):
        cause = f"{profile.immovable}, which only {framework.kind.title} {major} has."
        hint = f"--cpu keeps that release, without the GPU; {way}; --force goes on all the same."
        raise DoesNotFit(" ".join([*fit.problems, cause]), hint, None)


def _ways_out(profile: Profile, fit: Fit, request: Request) -> str:
    force = "--force goes on all the same."
    if request.project:
        move = f"--profile {fit.nearest} moves the project to the nearest release that fits; "
        cpu = "--cpu keeps its exact pins, without the GPU; "
        has_cpu_build = profile.cuda and not is_gone(profile)
        return f"{move if fit.nearest else ''}{cpu if has_cpu_build else ''}{force}"
    ways = [f"The nearest profile that fits: --profile {fit.nearest}."] if fit.nearest else []
    other = fitting_build(profile, request.target)
    if other and other is not profile and (name := name_of_build(other)) != fit.nearest:
        ways.insert(0, f"The same release has a build that fits: --profile {name}.")
    return " ".join([*ways, force])
