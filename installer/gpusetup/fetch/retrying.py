"""Tries a request again where that can help, and says plainly why where it cannot."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from email.utils import parsedate_to_datetime
from typing import TypeVar
from urllib.parse import urlsplit

import requests
import urllib3

from gpusetup.base import log
from gpusetup.base.errors import Unreachable
from gpusetup.fetch import settings
from gpusetup.fetch.stopping import POLL, Stopped

ATTEMPTS = 5  # in a row that bring no new bytes
LONGEST_WAIT = 120.0
_PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
_NOTICEABLE = 3.0  # seconds

Result = TypeVar("Result")


class NotFound(Unreachable):
    """The server answered that it has no such file."""


class TryAgain(Exception):
    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def require_success(response: requests.Response) -> None:
    status = response.status_code
    if status in (200, 206):
        return
    response.close()
    answer = f"the server answered {status} {response.reason}"
    if status in _PASSING_STATUSES:
        asked = _seconds(response.headers.get("Retry-After", ""))
        if asked <= LONGEST_WAIT:
            raise TryAgain(answer, asked)
        answer += f", and asks to be left alone for {asked / 60:.0f} minutes"
    elif status in (401, 407):
        answer += f"; {'the proxy' if status == 407 else 'it'} needs a login, or another one"
    raise (NotFound if status in (404, 410) else Unreachable)(
        f"Could not download {response.url}: {answer}."
    )


def with_retries(
    url: str,
    attempt: Callable[[], Result],
    stop: threading.Event,
    progress: Callable[[], int] = int,
) -> Result:
    """`progress` counts the bytes so far: an attempt that brought some is not a failure."""
    failures, best, retries = 0, progress(), settings.pip_settings().retries
    while not stop.is_set():
        try:
            return _unless_stopped(attempt, stop)
        except (TryAgain, requests.RequestException, urllib3.exceptions.HTTPError) as error:
            log.write(f"{url}: {error}")
            failures, best = (0, progress()) if progress() > best else (failures + 1, best)
            reason, attempts = _judge(error)
            if attempts > 1 and retries is not None:
                attempts = retries + 1
            host = urlsplit(url).hostname
            if failures >= attempts:
                raise Unreachable(f"Could not download {url}: {reason} ({host}).") from None
            asked = error.wait if isinstance(error, TryAgain) else 0
            pause = max(asked, min(0.1 * 2**failures, 30))
            if pause >= _NOTICEABLE:
                log.say(f"{host}: {reason}. Trying again in {pause:.0f} s.")
            stop.wait(pause)
    raise Stopped


def _unless_stopped(attempt: Callable[[], Result], stop: threading.Event) -> Result:
    """Nothing can break off a stalled look-up, connect or read, so its thread is left behind."""
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(attempt())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    while not wait([outcome], POLL).done:
        if stop.is_set():
            raise Stopped
    return outcome.result()


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except ValueError:
        return 0


def _judge(error: Exception) -> tuple[str, int]:
    """The reason in plain words, and how many attempts it is worth."""
    text = str(error)
    if isinstance(error, TryAgain):
        return text, ATTEMPTS
    if distrust := re.search(r"certificate verify failed: ([\w -]+)", text):
        remedy = "name a private CA in SSL_CERT_FILE"
        return f"its certificate is not trusted ({distrust[1].strip()}); {remedy}", 1
    if "WRONG_VERSION_NUMBER" in text or "RECORD_LAYER_FAILURE" in text:
        return "it, or the proxy, does not speak https", 2
    if isinstance(error, requests.TooManyRedirects):
        return "it redirects in a circle", 1
    if socks := re.search(r"SOCKS\w*Connection.*new connection: ([^'\"]+)", text):
        return f"there is no way to it through the SOCKS proxy: {socks[1]}", 2
    if isinstance(error, ValueError):
        return "the address, or the proxy's, is not valid", 1
    if tunnel := re.search(r"Tunnel connection failed: (\d+[\w ]*)", text):
        return f"the proxy answered {tunnel[1]}", 2
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy cannot be reached", 2
    if "NameResolutionError" in text:
        return "the host's name is not known", 2
    if isinstance(error, requests.ConnectTimeout):
        return "the host does not answer", 2
    if "timed out" in text.lower():
        return "the server stopped sending", 3
    if refused := re.search(r"Failed to establish a new connection: \[Errno \d+\] ([\w ]+)", text):
        return refused[1].lower(), 3
    return "the connection kept breaking", ATTEMPTS
