"""What a stack asks of conda-forge beside Python and CUDA. That depends on its locked wheels."""

import re
from typing import NamedTuple

from gpusetup.catalog.system_libraries import needs_of
from gpusetup.host.pythons import canonical
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile

# The environment gets its own, from the wheels part.
INSTALLERS = ("pip", "setuptools", "wheel")


class Wish(NamedTuple):
    spec: str
    required: bool = True

    @property
    def name(self) -> str:
        return _name_in(self.spec)


def wishes_of(profile: Profile, lock: Lock) -> list[Wish]:
    conda, wheels = profile.conda, wheel_names(lock)
    optional = profile.python.optional if profile.python else ()
    wishes = [Wish(spec) for spec in conda.packages]
    for spec in conda.fallback:
        if (name := canonical(_name_in(spec))) not in wheels:
            wishes.append(Wish(spec, name not in optional))
    if conda.for_wheels:
        named = {wish.name for wish in wishes}  # the profile's own bound wins
        specs = (spec for _, need in needs_of(lock.files(WHEELS)) for spec in need.conda)
        wishes += [Wish(spec, required=False) for spec in specs if _name_in(spec) not in named]
    return [wish for wish in dict.fromkeys(wishes) if wish.name not in ("python", *INSTALLERS)]


def unmet_needs(profile: Profile, lock: Lock) -> list[str]:
    """A note for each thing that a wheel needs and conda-forge does not have."""
    return [
        f"{wheel.name} needs {need.lacking}, which conda-forge does not have. Install that with "
        "your system's package manager."
        for wheel, need in needs_of(lock.files(WHEELS) if profile.conda.for_wheels else ())
        if need.lacking
    ]


def wheel_names(lock: Lock) -> set[str]:
    part = lock.parts.get(WHEELS)
    named = (entry for entry in part.unlocked if " @ " in entry) if part else ()
    return {*(file.name for file in lock.files(WHEELS)), *(canonical(_name_in(e)) for e in named)}


def _name_in(spec: str) -> str:
    return re.split(r"[^\w.-]", spec, maxsplit=1)[0].lower()
