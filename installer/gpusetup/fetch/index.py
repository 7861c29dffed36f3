"""Finds a locked file's address on the user's package indexes."""

import datetime
import json
import re
import threading
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from gpusetup.base.decoding import decode
from gpusetup.base.errors import Unreachable
from gpusetup.fetch import settings
from gpusetup.fetch.retrying import NotFound, require_success, with_retries
from gpusetup.fetch.session import Session
from gpusetup.host import system
from gpusetup.host.pythons import canonical
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import NO_SOURCES, PackageSources

LARGEST_PAGE = 256 << 20
_SHA256 = re.compile("[0-9a-fA-F]{64}")
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class ListedFile(NamedTuple):
    """One file in a listing."""

    name: str
    url: str
    sha256: str | None = None
    uploaded: datetime.date | None = None
    yanked: bool = False
    requires_python: str | None = None

    def may_be(self, sha256: str) -> bool:
        return not (self.sha256 and sha256) or self.sha256 == sha256


def locate(
    session: Session,
    wheel: Artifact,
    first: str | None,
    stop: threading.Event,
    only: PackageSources | None = None,
) -> str:
    return next(locations(session, wheel, first, stop, only))


def locations(
    session: Session,
    wheel: Artifact,
    first: str | None,
    stop: threading.Event,
    only: PackageSources | None = None,
) -> Iterator[str]:
    """Fails where there is none. `only` takes the place of the user's usual indexes.

    One name may stand for other bytes on another index, which not every listing shows.
    """
    pages = _pages_for(wheel.place, first, only)
    failure: Unreachable | None = None
    found, differing = False, []
    for page in pages:
        try:
            alike = [e for e in entries_on(session, page, stop, wheel.name) if e.name == wheel.name]
        except NotFound:
            continue
        except Unreachable as error:
            failure = failure or error
            continue
        if entry := next((entry for entry in alike if entry.may_be(wheel.sha256)), None):
            found = True
            yield entry.url
        elif alike:
            differing.append(page)
    if found:
        return
    if differing and not failure:
        raise Unreachable(f"{wheel.name} on {differing[0]} has another SHA-256 than the lock's.")
    searched = ", ".join(pages) or "none, as pip is set to no-index"
    raise failure or Unreachable(f"{wheel.name} is on none of your package indexes ({searched}).")


def _pages_for(project: str, first: str | None, only: PackageSources | None) -> list[str]:
    if only and (tied := only_index(project, only)):
        return [page_of(tied, project)]
    if only:
        indexes = settings.named_indexes(first, only)
        pages = [*only.find_links, *(page_of(index, project) for index in indexes)]
    else:
        pages = project_pages(project, first)
    return pages + [link for link in settings.pip_settings().find_links if "://" in link]


def only_index(project: str, named: PackageSources) -> str | None:
    """The one that it is tied to."""
    alike = (name for name in named.tied if canonical(name) == project)
    return next(map(named.tied.get, alike), None)


def means_absent(error: Unreachable) -> bool:
    """A storage bucket answers 403 for what it does not have."""
    return isinstance(error, NotFound) or "answered 403" in error.message


def require_access(project: str, named: PackageSources = NO_SOURCES) -> None:
    """uv calls a project missing also where the index has only refused the login."""
    for page in project_pages(project, None, named):
        try:
            next(files_on(Session(), page, threading.Event()), None)
        except NotFound:
            continue
        except Unreachable as error:
            raise Unreachable(error.message, "Check pip's index settings and login.") from None


def project_pages(
    project: str, first_index: str | None = None, named: PackageSources = NO_SOURCES
) -> list[str]:
    if tied := only_index(project, named):
        return [page_of(tied, project)]
    return [page_of(index, project) for index in settings.package_indexes(first_index, named)]


def sources_on(architecture: str, named: PackageSources = NO_SOURCES) -> PackageSources:
    """For uv, which takes a version's files from the first index that has any of them.

    pip's extra indexes often hold only this machine's, so for another the main one goes first.
    """
    is_foreign = architecture != system.architecture()
    if named.replaces_default or not (is_foreign and settings.pip_settings().extra_indexes):
        return named
    main = settings.package_indexes()[:1]
    return replace(named, extra_index_urls=(*named.extra_index_urls, *main))


def page_of(index: str, project: str) -> str:
    return f"{index.rstrip('/')}/{project}/"


def files_on(
    session: Session, page: str, stop: threading.Event, wanted: str | None = None
) -> Iterator[tuple[str, str]]:
    """The name and address of each."""
    return ((entry.name, entry.url) for entry in entries_on(session, page, stop, wanted))


def entries_on(
    session: Session, page: str, stop: threading.Event, wanted: str | None = None
) -> Iterator[ListedFile]:
    """The files on an index's page, or in a folder.

    Given the name of the one that is `wanted`, it may leave out the others.
    """
    folder = settings.local_folder(page)
    if folder and folder.is_dir() and not (folder / "index.html").exists():
        yield from (ListedFile(file.name, file.as_uri()) for file in folder.iterdir())
        return
    address, content_type, content = _read(session, page, stop)
    try:
        if "json" in content_type:
            # pypi_simple would validate ten thousand entries for longer than most downloads take.
            files = [f for f in json.loads(content)["files"] if wanted in (None, f["filename"])]
            entries = [_entry(urljoin(address, file["url"]), file) for file in files]
        else:
            entries = _entries_in_html(decode(content), address)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Unreachable(f"{page} is not a package index that gpusetup can read.") from None
    yield from entries


def _entries_in_html(page: str, address: str) -> list[ListedFile]:
    from pypi_simple import UnsupportedRepoVersionError, parse_links_stream  # slow to import

    try:
        links = parse_links_stream([page], address)
        return [_entry(link.url, _as_in_json(link.attrs)) for link in links]
    except UnsupportedRepoVersionError as error:
        raise ValueError from error


def _as_in_json(attributes: Mapping[str, Any]) -> dict[str, Any]:
    facts = {name.removeprefix("data-"): value for name, value in attributes.items()}
    return facts | {"yanked": "yanked" in facts}


def _entry(link: str, facts: Mapping[str, Any]) -> ListedFile:
    url, fragment = urldefrag(link)
    sha256 = (facts.get("hashes") or {}).get("sha256") or fragment.removeprefix("sha256=")
    try:
        uploaded = datetime.date.fromisoformat((facts.get("upload-time") or "")[:10])
    except ValueError:
        uploaded = None
    return ListedFile(
        unquote(urlsplit(url).path).rpartition("/")[2],
        url,
        sha256.lower() if _SHA256.fullmatch(sha256) else None,
        uploaded,
        bool(facts.get("yanked")),
        facts.get("requires-python"),
    )


def read_page(session: Session, url: str, stop: threading.Event) -> tuple[str, bytes]:
    """A small document, and the address at which it was found in the end."""
    address, _, content = _read(session, url, stop)
    return address, content


def _read(session: Session, url: str, stop: threading.Event) -> tuple[str, str, bytes]:
    if (path := settings.local_folder(url)) is not None:
        try:
            return url, "", (path / "index.html" if path.is_dir() else path).read_bytes()
        except OSError as error:
            raise NotFound(f"Could not read {path}: {error.strerror}.") from None

    def attempt() -> tuple[str, str, bytes]:
        with session.get(url, {"Accept": _ACCEPT if url.endswith("/") else "*/*"}) as response:
            require_success(response)
            page = bytearray()
            for block in response.iter_content(1 << 20):
                page += block
                if len(page) > LARGEST_PAGE:
                    raise Unreachable(f"{url} is larger than {LARGEST_PAGE >> 20} MB.")
            return response.url, response.headers.get("Content-Type", ""), bytes(page)

    return with_retries(url, attempt, stop)
