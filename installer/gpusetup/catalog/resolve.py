"""Resolves the parts of a lock that no stored one covers. This needs the network."""

from collections.abc import Sequence
from dataclasses import replace

from gpusetup.base.errors import Refused
from gpusetup.catalog.conda_wishes import wishes_of
from gpusetup.catalog.locks import inputs_digest
from gpusetup.model.lock import WHEELS, Lock, LockPart
from gpusetup.model.profile import Profile


def complete_lock(profile: Profile, lock: Lock, parts: Sequence[str], offline: bool) -> Lock:
    missing = [part for part in parts if part not in lock.parts]
    if missing and offline:
        raise Refused(
            f"{profile.name} has no lock for its {' and '.join(missing)}, "
            "and --offline forbids resolving one.",
            "On a machine with a network, run `gpusetup bundle`; then install --from that file.",
        )
    for part in missing:
        lock = replace(lock, parts={**lock.parts, part: _resolve(profile, part, lock)})
    return lock


def _resolve(profile: Profile, part: str, earlier: Lock) -> LockPart:
    inputs = inputs_digest(profile, part)
    if part == WHEELS:
        from gpusetup.catalog.resolve_wheels import resolve_wheels

        return LockPart(inputs, *resolve_wheels(profile))
    if part == "conda":
        if not (wishes := wishes_of(profile, earlier)):
            return LockPart(inputs, ())
        from gpusetup.catalog.resolve_conda_wishes import resolve_conda_wishes

        return LockPart(inputs, resolve_conda_wishes(profile, earlier, wishes))
    from gpusetup.catalog.resolve_conda import resolve_conda  # rattler is slow to import

    return LockPart(inputs, resolve_conda(profile, part))
