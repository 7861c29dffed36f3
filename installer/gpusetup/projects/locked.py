"""What a project's own lock changes in its needs."""

from gpusetup.base.credentials import without_secrets
from gpusetup.base.errors import redact
from gpusetup.base.units import listed
from gpusetup.catalog.requirement import exact_version
from gpusetup.fetch.settings import is_usual_index
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects.families import is_framework
from gpusetup.projects.needs import Needs


def apply_lock(needs: Needs, lock: Needs) -> None:
    """A lock wins over a range, unless the range has moved on since and left it behind."""
    ranges = [each for each in needs.requirements if each.specifier and not each.marker]
    by_name = {each.name: each.specifier for each in ranges}
    stale = [
        each
        for each in lock.constraints
        if each.name in by_name and not each.marker and (version := exact_version(each))
        if not by_name[each.name].contains(version, prereleases=True)
    ]
    if stale := [each for each in stale if each.name not in {o.name for o in needs.overrides}]:
        needs.notes.append(f"{lock.file} is out of date, so {listed(stale)} was not kept.")
    locked = [each for each in lock.constraints if each not in stale and each.name != needs.name]
    names = {each.name for each in locked}
    addressed = {each.name for each in (*needs.requirements, *needs.constraints) if each.url}
    # A lock from before a package got a source of its own must not send it back to the index.
    locked = [each for each in locked if each.url or each.name not in addressed]
    kept = {each.name for each in locked}
    needs.constraints = [*(each for each in needs.constraints if each.name not in kept), *locked]
    needs.origins |= dict.fromkeys(names, lock.file)
    needs.day = lock.day
    needs.notes += _about_indexes(needs, lock)


def _about_indexes(needs: Needs, lock: Needs) -> list[str]:
    """Its writer's own settings may have named one that the project does not."""
    named = {without_secrets(each.value).rstrip("/") for each in needs.source_options}
    unknown = {
        index
        for index in set(lock.locked_from.values())
        if without_secrets(index).rstrip("/") not in named
        if not (is_usual_index(index) or is_frameworks_index(index))
    }
    packages = [
        p for p, index in lock.locked_from.items() if index in unknown and not is_framework(p)
    ]
    warning = (
        f"warning: {lock.file} has {listed(packages)} from {listed(sorted(unknown))}, which is not "
        "searched. Unless that is a mirror, name it as an index in the project, or you may get "
        "somebody else's package."
    )
    return [redact(warning)] if packages else []
