"""Finds a locked file's address on the user's package indexes."""

import json
import threading
from collections.abc import Iterator
from urllib.parse import unquote, urldefrag, urlsplit

from gpusetup.base.decoding import decode
from gpusetup.base.errors import Unreachable
from gpusetup.fetch import settings
from gpusetup.fetch.retrying import NotFound, require_success, with_retries
from gpusetup.fetch.session import Session
from gpusetup.model.artifact import Artifact
from gpusetup.model.profile import NO_SOURCES, PackageSources

LARGEST_PAGE = 256 << 20
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


def locate(
    session: Session,
    wheel: Artifact,
    first: str | None,
    stop: threading.Event,
    only: PackageSources | None = None,
) -> str:
    """`only` takes the place of the user's usual indexes."""
    if only:
        indexes = settings.named_indexes(first, only)
        pages = [*only.find_links, *(page_of(index, wheel.place) for index in indexes)]
    else:
        pages = project_pages(wheel.place, first)
    pages += [link for link in settings.pip_settings().find_links if "://" in link]
    failure: Unreachable | None = None
    for page in pages:
        try:
            for name, url in files_on(session, page, stop, wheel.name):
                if name == wheel.name:
                    return url
        except NotFound:
            continue
        except Unreachable as error:
            failure = failure or error
    searched = ", ".join(pages) or "none, as pip is set to no-index"
    raise failure or Unreachable(f"{wheel.name} is on none of your package indexes ({searched}).")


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
    return [page_of(index, project) for index in settings.package_indexes(first_index, named)]


def page_of(index: str, project: str) -> str:
    return f"{index.rstrip('/')}/{project}/"


def files_on(
    session: Session, page: str, stop: threading.Event, wanted: str | None = None
) -> Iterator[tuple[str, str]]:
    """The name and address of each file on an index's page, or in a folder.

    Given the name of the one that is `wanted`, it may leave out the others.
    """
    folder = settings.local_folder(page)
    if folder and folder.is_dir() and not (folder / "index.html").exists():
        yield from ((file.name, file.as_uri()) for file in folder.iterdir())
        return
    from pypi_simple import ProjectPage, UnsupportedRepoVersionError, parse_links_stream

    address, content_type, content = _read(session, page, stop)
    try:
        if "json" in content_type:
            data = json.loads(content)
            if wanted:  # validating ten thousand entries takes longer than most downloads
                data["files"] = [file for file in data["files"] if file["filename"] == wanted]
            urls = [file.url for file in ProjectPage.from_json_data(data, address).packages]
        else:
            urls = [link.url for link in parse_links_stream([decode(content)], address)]
    except (ValueError, KeyError, TypeError, UnsupportedRepoVersionError):
        raise Unreachable(f"{page} is not a package index that gpusetup can read.") from None
    for url in urls:
        yield unquote(urlsplit(url).path).rpartition("/")[2], urldefrag(url).url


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
