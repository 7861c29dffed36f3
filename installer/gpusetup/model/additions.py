"""What `add`, `remove` and `upgrade` have changed in a stack, on top of its profile."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AddedSource:
    """A folder, archive or repository. Only its build could tell what it requires."""

    name: str
    location: str  # as in `python.from_source` after the @, or "-e file://..." as in `python.local`
    requires: tuple[str, ...] = ()

    @property
    def is_editable(self) -> bool:
        return self.location.startswith("-e ")


@dataclass(frozen=True)
class Additions:
    packages: tuple[str, ...] = ()  # requirements; each replaces the profile's own of that name
    removed: tuple[str, ...] = ()  # names among the profile's own packages
    sources: tuple[AddedSource, ...] = ()
    # NAME==VERSION for what was chosen, so that resolving a changed profile does not undo it.
    versions: tuple[str, ...] = ()

    @property
    def editable(self) -> list[AddedSource]:
        return [each for each in self.sources if each.is_editable]


NO_ADDITIONS = Additions()
