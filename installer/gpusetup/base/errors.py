"""Failures that are explained to the user, each with its exit status."""

import errno
import os
import re

ROOT_SQUASH = "as happens on NFS with root_squash"

_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_URL_TOKEN = re.compile(r"(?<=/t/)[^/\s]+(?=/)")
_URL_QUERY = re.compile(r"(?<=[?&])([\w.-]+)=[^&\s'\")]+")
_hidden: dict[str, str] = {}
ELSEWHERE_HINT = (
    "Free some space (`gpusetup clean` may help), or keep stacks and cache on a larger disk: put "
    "`export XDG_DATA_HOME=DIR/data XDG_CACHE_HOME=DIR/cache` into ~/.bashrc, and open a new shell."
)


def hide(secret: str, shown: str) -> None:
    """For one that `redact` cannot tell by its place in an address."""
    _hidden[secret] = shown


def redact(text: str) -> str:
    """Hides the logins, conda tokens and signed queries that addresses may carry."""
    for secret, shown in list(_hidden.items()):
        text = text.replace(secret, shown)
    text = _URL_TOKEN.sub("***", _URL_LOGIN.sub("***@", text))
    return _URL_QUERY.sub(r"\1=***", text)


class Failure(Exception):
    """What failed and why, with a hint on what to run next."""

    status = 1

    def __init__(self, message: str, hint: str = "") -> None:
        self.message = redact(message)
        self.hint = redact(hint)
        super().__init__(self.message)


class BadInput(Failure):
    """Wrong usage, or a file that cannot be understood."""

    status = 2


class Refused(Failure):
    """Stopped on purpose, before any change."""

    status = 3


class Unreachable(Failure):
    """A file could not be had from the network."""


def denied_to_root(error: BaseException) -> Failure | None:
    """A local disk denies root nothing, so "Permission denied" alone would mislead."""
    is_denied = isinstance(error, OSError) and error.errno == errno.EACCES
    if not (is_denied and (path := getattr(error, "filename", None)) and os.geteuid() == 0):
        return None
    return Failure(
        f"Root has no access to {path}, {ROOT_SQUASH}.",
        "Use a folder on a local disk. To do without root: gpusetup install --user",
    )
