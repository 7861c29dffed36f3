"""Writes the lock of a user's profile or project."""

from dataclasses import dataclass, replace
from pathlib import Path

from gpusetup.base.errors import BadInput
from gpusetup.base.files import write_atomically
from gpusetup.base.user_text import read_text
from gpusetup.catalog import names
from gpusetup.catalog.loading import load_file, lock_beside
from gpusetup.catalog.locks import lock_as_text, needed_parts, read_lock, stored_lock
from gpusetup.catalog.resolve import complete_lock
from gpusetup.model.lock import Lock
from gpusetup.model.profile import Profile


@dataclass(frozen=True)
class Written:
    profile: Profile
    path: Path
    lock: Lock
    changed: bool
    notes: tuple[str, ...] = ()


def lock_user_profile(file: Path, *, upgrade: bool, offline: bool) -> Written:
    file = file.expanduser()
    if file.suffix.lower() != ".toml":
        known = names.is_reserved(str(file))
        raise BadInput(
            f"{file} is locked already." if known else f"{file} is not a profile's .toml file.",
            'To lock packages of your own, write a file that starts with extends = "tf23".',
        )
    profile, path = load_file(file), lock_beside(file.absolute())
    before = previous_lock(path)
    if before is None or upgrade:
        profile = replace(profile, lock_files=profile.lock_files[1:])
    return write_lock(profile, path, offline)


def write_lock(
    profile: Profile,
    path: Path,
    offline: bool,
    known: Lock | None = None,
    project_date: str | None = None,
) -> Written:
    """Resolves only what neither the profile's lock files nor `known` cover."""
    parts = needed_parts(profile, "user")
    found = complete_lock(profile, stored_lock(profile, parts, known), parts, offline)
    lock = Lock({part: found.parts[part] for part in parts}, project_date)
    if changed := lock != previous_lock(path):
        write_atomically(path.resolve(), lock_as_text(lock).encode())
    return Written(profile, path, lock, changed)


def previous_lock(path: Path) -> Lock | None:
    """A damaged lock of ours is written again; another program's file is left alone."""
    if not path.exists():
        return None
    try:
        return read_lock(path)
    except BadInput as error:
        text = read_text(path)
        if text.strip() and '"schema"' not in text[:200]:
            hint = "Move it away; a profile can also be renamed."
            raise BadInput(f"{path} is in the way, and is not a gpusetup lock.", hint) from None
        if error.hint.startswith("Upgrade"):
            raise
        return None
