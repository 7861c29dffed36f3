"""Asks apt what removing some packages would do. It needs no root."""

import re
from collections.abc import Iterable, Sequence

from gpusetup.base.errors import Refused
from gpusetup.base.units import listed
from gpusetup.packages.debian import apt
from gpusetup.packages.package import Package, spellings


def orphans_after(packages: Sequence[Package], hint: str, spared: Iterable[str] = ()) -> list[str]:
    """What nothing would need any more. Refuses unless apt would take these packages alone."""
    never = [f"--option=APT::NeverAutoRemove::=^{re.escape(name)}$" for name in spared]
    outcome = apt.simulate_for_dpkg(*never, "purge", *(package.id for package in packages))
    if outcome.problem:
        raise Refused(
            f"apt sees no way to remove these packages:\n{outcome.problem}",
            f"`sudo apt-get --fix-broken install` may fix that. {hint}",
        )
    ours = spellings(packages)
    if others := [name for name in outcome.removed if name not in ours]:
        raise Refused(f"apt would also remove {listed(others, 20)}, so nothing was removed.", hint)
    if added := [*outcome.added, *outcome.upgraded]:
        raise Refused(
            f"apt would install {listed(added, 20)} in their place, so nothing was removed.", hint
        )
    return [name for name in outcome.orphans if name not in ours]
