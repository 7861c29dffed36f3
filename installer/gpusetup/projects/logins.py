"""A stored profile has lost the logins in its addresses. The file that it came from has them."""

from dataclasses import replace
from pathlib import Path

from gpusetup.base.credentials import without_secrets
from gpusetup.base.errors import Failure
from gpusetup.fetch.sources import Sources
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile


def sources_for(profile: Profile, lock: Lock, given: Sources) -> Sources:
    """Those that the user gave, and the profile's own."""
    python = profile.python
    if python is None:
        return given
    has_addresses = python.index or python.sources.addresses
    written = _addresses_in(profile.source) if profile.source and has_addresses else {}
    whole = {without_secrets(address): address for address in written}
    return replace(
        given,
        first_index=python.index and whole.get(python.index, python.index),
        named=python.sources.with_each_address(lambda address: whole.get(address, address)),
        named_at=written,
        private=tuple(file for file in lock.files(WHEELS) if file.private),
    )


def _addresses_in(source: Path) -> dict[str, str]:
    """Each with its place. None where the file is gone or spoilt: ~/.netrc may still serve."""
    from gpusetup.catalog.loading import load_file
    from gpusetup.projects.reading import read_project

    try:
        if source.suffix == ".toml" and source.name != "pyproject.toml":
            python = load_file(source).python
            found = (python.index, *python.sources.addresses) if python else ()
            return dict.fromkeys(filter(None, found), str(source))
        return {option.value: option.where for option in read_project(source).source_options}
    except (Failure, OSError):
        return {}
