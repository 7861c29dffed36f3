"""Takes some of a stack's packages to the newest versions that work with the rest."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from gpusetup.catalog.availability import Availability
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.relaxing import WheelResolver
from gpusetup.catalog.requirement import names_in
from gpusetup.catalog.wheel_wishes import first_query
from gpusetup.model.profile import Profile


def resolve_newest(
    profile: Profile, present: Mapping[str, str], free: Collection[str]
) -> Resolution:
    """`present` has the stack's versions, which stay where they can; those in `free` do not."""
    asked = first_query(profile)
    core = names_in(profile.framework.requirements) if profile.framework else []
    asked = replace(
        asked,
        python=replace(asked.python, resolve_before=None),
        before=None,
        constraints=(*asked.constraints, *(f"{n}=={present[n]}" for n in core if n in present)),
        preferred={name: version for name, version in present.items() if name not in free},
    )
    return WheelResolver(profile, Availability(asked.python)).best(asked, pin_parents=False)[1]
