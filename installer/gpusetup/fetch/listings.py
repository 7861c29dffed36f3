"""What a profile's own sources list. uv passes over an index that refuses it, and takes another."""

import re
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from gpusetup.base.errors import Unreachable
from gpusetup.fetch import index, settings
from gpusetup.fetch.retrying import NotFound
from gpusetup.fetch.session import Session
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.model.profile import PackageSources

_AT_ONCE = 8
_HINT = (
    "No other index was used in its place. Check its address, and its login: "
    "in the address or in ~/.netrc."
)


class Listings:
    def __init__(self, first_index: str | None, named: PackageSources) -> None:
        own = settings.named_indexes(first_index, named)
        self._indexes = [url for url in own if not is_frameworks_index(url)]
        self.places = [*named.find_links, *self._indexes]
        self.first_index, self._named = first_index, named
        self._session, self._stop = Session(), threading.Event()
        self._pages: dict[str, list[index.ListedFile] | Unreachable] = {}

    def read(self, projects: Iterable[str]) -> None:
        """Fails unless each source answers for each project, if only that it has none such."""
        pages = {page for name in projects for page in self._pages_of(name).values()}
        new = sorted(pages - self._pages.keys())
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            self._pages.update(zip(new, pool.map(self._files_on, new), strict=True))
        except BaseException:
            self._stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
        for place in (*self.places, *self._named.tied.values()):
            self._require_usable(place)

    def is_tied(self, project: str) -> bool:
        return index.only_index(project, self._named) is not None

    def files(self, project: str) -> dict[str, list[index.ListedFile]]:
        """By source, for those that have any. The project must have been read."""
        own = re.compile(re.escape(project).replace(r"\-", "[-_.]+") + r"-\d", re.IGNORECASE)
        pages = {place: self._pages[page] for place, page in self._pages_of(project).items()}
        found = {
            place: [entry for entry in entries if own.match(entry.name)]
            for place, entries in pages.items()
            if isinstance(entries, list)
        }
        return {place: entries for place, entries in found.items() if entries}

    def _pages_of(self, project: str) -> dict[str, str]:
        tied = index.only_index(project, self._named)
        return {place: self._page(place, project) for place in ([tied] if tied else self.places)}

    def _page(self, place: str, project: str) -> str:
        return place if place in self._named.find_links else index.page_of(place, project)

    def _files_on(self, page: str) -> list[index.ListedFile] | Unreachable:
        try:
            return list(index.entries_on(self._session, page, self._stop))
        except Unreachable as error:
            if index.means_absent(error):
                return error
            raise Unreachable(error.message, _HINT) from None

    def _require_usable(self, place: str) -> None:
        folder = settings.local_folder(place)
        if folder and not folder.exists():
            raise Unreachable(f"There is no {folder}, where packages are to come from.", _HINT)
        answers = [
            answer
            for page, answer in self._pages.items()
            if page in (place, self._page(place, page.rstrip("/").rpartition("/")[2]))
        ]
        errors = [answer for answer in answers if isinstance(answer, Unreachable)]
        refusals = [error for error in errors if not isinstance(error, NotFound)]
        # A storage bucket serves what it has, and answers 403 for all else.
        is_bucket = len(refusals) == len(errors) < len(answers)
        if (refusals and not is_bucket) or (errors and place in self._named.find_links):
            raise Unreachable((refusals or errors)[0].message, _HINT)
