"""Downloads one file: in several ranges at once if it is large, and resuming an earlier try."""

import math
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from pathlib import Path

import requests

from gpusetup.base.errors import Unreachable
from gpusetup.fetch.checking import PAGE_START, WEB_PAGE, is_web_page, starts_as_web_page
from gpusetup.fetch.partial_file import Follower, PartialFile, Range
from gpusetup.fetch.retrying import TryAgain, require_success, with_retries
from gpusetup.fetch.session import Session
from gpusetup.fetch.stopping import POLL, Stopped

FIRST_BLOCK = 1 << 12
BLOCK = 1 << 18
RANGES = 4
SMALLEST_SPLIT = 32 << 20
# A file that unpacks as it arrives needs its bytes in order, and a caching index may fetch all of
# it for each request. So it is split only if one connection proves slow, and into short ranges.
SLOW = 8e6  # bytes a second
TRIAL = 5.0  # seconds
SHORT_RANGE = 16 << 20
LARGEST_FILE = 32 << 30
# An error page may arrive whole, so that it can be called one.
_SLACK = 1 << 20


class _RangesUseless(Exception):
    """The server ignores or botches them, or its file is not the one that was begun."""


class Download:
    def __init__(
        self,
        session: Session,
        url: str,
        partial: Path,
        size: int | None,
        stop: threading.Event,
        report: Callable[[int, int | None], None],
        follower: Follower | None = None,
    ) -> None:
        self._session, self._url, self._path, self._expected = session, url, partial, size
        self._stop, self._report, self._follower = stop, report, follower
        self._limit = size + _SLACK if size else LARGEST_FILE
        self.resumed = False

    def run(self) -> str:
        """Returns the SHA-256 of what arrived."""
        try:
            return self._run(ranged=True)
        except _RangesUseless:
            return self._run(ranged=False)

    def _run(self, ranged: bool) -> str:
        with closing(PartialFile(self._path, self._expected, ranged, self._follower)) as file:
            self.resumed = file.done > 0
            self._report(file.done, file.size or self._expected)
            self._fill_all(file, ranged)
            return file.finish()

    def _fill_all(self, file: PartialFile, ranged: bool) -> None:
        halt = threading.Event()
        jobs: dict[Range, Future[None]] = {}
        refusals: list[Unreachable] = []

        def fill(span: Range, has_waited: bool) -> None:
            if has_waited and refusals:  # those that wait in line need not each learn it again
                raise refusals[0]
            try:
                attempt = partial(self._attempt, file, span, ranged, start)
                with_retries(self._url, attempt, halt, lambda: span.position)
            except Unreachable as error:
                refusals.append(error)
                raise

        def start(span: Range) -> None:
            jobs[span] = pool.submit(fill, span, len(jobs) >= RANGES)

        with ThreadPoolExecutor(RANGES) as pool:
            try:
                for span in [span for span in file.ranges if not span.is_full]:
                    start(span)
                refused = self._await(jobs)
                if refused and len(refused) == len(jobs):
                    raise refusals[0]
                # Some servers allow each client one connection.
                for span in sorted(refused, key=lambda span: span.position):
                    refusals.clear()
                    start(span)
                    for error in self._await({span: jobs[span]}).values():
                        raise error
            finally:
                halt.set()

    def _await(self, jobs: dict[Range, Future[None]]) -> dict[Range, Unreachable]:
        """Returns the ranges that could not be had. A running job may add others."""
        refused: dict[Range, Unreachable] = {}
        ended: set[Range] = set()
        while running := {job: span for span, job in jobs.copy().items() if span not in ended}:
            for job in wait(running, POLL, FIRST_EXCEPTION).done:
                ended.add(running[job])
                try:
                    job.result()
                except Unreachable as error:
                    refused[running[job]] = error
            if self._stop.is_set():
                raise Stopped
        return refused

    def _attempt(
        self, file: PartialFile, span: Range, ranged: bool, start: Callable[[Range], None]
    ) -> None:
        if span.is_full:
            return
        headers = {"Accept-Encoding": "identity"}
        if ranged:
            last = span.end - 1 if span.end and span.end != file.size else ""
            headers["Range"] = f"bytes={span.position}-{last}"
        with self._session.get(self._url, headers) as response:
            if response.status_code == 416 and ranged:
                raise _RangesUseless
            require_success(response)
            if ranged and response.status_code == 206:
                for other in self._accept_range(response, file, span):
                    start(other)
                if len(file.ranges) == 1 and self._is_slow(response, file, span):
                    lacking = (file.size or 0) - span.position
                    for other in file.divide(file.size or 0, lacking // SHORT_RANGE):
                        start(other)
            else:
                self._accept_whole(response, file, ranged)
            self._receive(response, file, span)

    def _is_slow(self, response: requests.Response, file: PartialFile, span: Range) -> bool:
        """It receives for a while to learn that, and says no if little is left by then."""
        first = span.position
        self._receive(response, file, span, until=time.monotonic() + TRIAL)
        is_worth_it = (file.size or 0) - span.position >= SMALLEST_SPLIT
        return is_worth_it and span.position - first < SLOW * TRIAL

    def _accept_range(
        self, response: requests.Response, file: PartialFile, span: Range
    ) -> list[Range]:
        """Returns the further ranges, once a large file has told its size."""
        stated = re.match(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        if not stated or int(stated[1]) != span.position or file.size not in (None, int(stated[2])):
            raise _RangesUseless
        if file.size is not None:
            return []
        size = self._within_limit(int(stated[2]))
        return file.divide(size, RANGES if size >= SMALLEST_SPLIT and not self._follower else 1)

    def _accept_whole(self, response: requests.Response, file: PartialFile, ranged: bool) -> None:
        if ranged and (file.done or len(file.ranges) > 1):
            # A network's login page must not cost the gigabytes that are here already.
            if starts_as_web_page(response.raw.read(PAGE_START, decode_content=True)):
                raise Unreachable(f"The download from {self._url} {WEB_PAGE}.")
            raise _RangesUseless
        length = response.headers.get("Content-Length", "")
        file.start_over(self._within_limit(int(length)) if length.isdecimal() else None)

    def _receive(
        self, response: requests.Response, file: PartialFile, span: Range, until: float = math.inf
    ) -> None:
        first = span.position
        while not span.is_full and time.monotonic() < until:
            # A break loses the block that it cuts, so blocks grow as the connection proves itself.
            wanted = min(max((span.position - first) // 4, FIRST_BLOCK), BLOCK)
            if span.end is not None:
                wanted = min(wanted, span.end - span.position)
            if not (block := response.raw.read(wanted, decode_content=False)):
                short = span.position < (self._expected or 0) and not is_web_page(self._path)
                if span.end is not None or short:
                    raise TryAgain("the connection kept breaking")
                return
            self._within_limit(span.position + len(block))
            file.append(span, block)
            self._report(file.done, file.size or self._expected)

    def _within_limit(self, size: int) -> int:
        if size > self._limit:
            most = self._expected or LARGEST_FILE
            raise Unreachable(f"{self._url} is not the right file: it has over {most} bytes.")
        return size
