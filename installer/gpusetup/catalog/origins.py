"""Which of a resolution's files came from the profile's own sources, and which went past them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpusetup.base.units import listed
from gpusetup.catalog.build_marks import cuda_of_index, is_cpu_index
from gpusetup.fetch import settings
from gpusetup.fetch.index import ListedFile
from gpusetup.fetch.listings import Listings
from gpusetup.model.lock import LockedFile


class Origins:
    def __init__(self, listings: Listings, only_own: bool, public: Sequence[LockedFile]) -> None:
        """`public` has the files that were let in although `only_own` sources count."""
        self._listings, self._only_own = listings, only_own
        self._public = {file.sha256: file for file in public}
        has_rivals = not only_own or len(listings.places) > 1
        places = listings.places if has_rivals else []
        # A build's index repeats many public packages, and nothing on it is private.
        first = listings.first_index
        build_index = first if cuda_of_index(first) or is_cpu_index(first) else None
        self._watched = [p for p in places if p != build_index and not settings.is_usual_index(p)]

    def passed_over(self, files: Sequence[LockedFile]) -> dict[str, list[str]]:
        """By package, the sources that have it, and not the file that was chosen."""
        if self._watched:
            self._listings.read(file.name for file in files)
        found = {
            file.name: [place for place, own in self._own(file).items() if not _has(own, file)]
            for file in files
        }
        return {name: places for name, places in found.items() if places}

    def warnings(self, files: Sequence[LockedFile]) -> Iterator[str]:
        passed = self.passed_over(files)
        for file in (file for file in files if file.name in passed):
            yield (
                f"warning: {file.name} {file.version} is not the {file.name} of "
                f"{listed(passed[file.name])}. As in pip, all sources compete; "
                "pin the version that you mean, or name only that source."
            )
        used = {place for file in files for place in self._own(file)}
        for place in (place for place in self._watched if place not in used):
            yield f"warning: {place} has none of the packages. Check its address and login."

    def marked(self, file: LockedFile) -> LockedFile:
        if file.sha256 in self._public:
            return self._public[file.sha256]
        is_own = self._listings.is_tied(file.name) or any(
            _has(entries, file) for entries in self._own(file).values()
        )
        return replace(file, private=self._only_own or is_own)

    def _own(self, file: LockedFile) -> dict[str, list[ListedFile]]:
        found = self._listings.files(file.name) if self._watched else {}
        return {place: entries for place, entries in found.items() if place in self._watched}


def _has(entries: list[ListedFile], file: LockedFile) -> bool:
    return any(entry.name == file.file and entry.may_be(file.sha256) for entry in entries)
