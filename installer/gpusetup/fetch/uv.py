"""Runs uv on gpusetup's cache, and with the pip settings that uv would not read by itself."""

import errno
import os
import re
import threading
from pathlib import Path

from gpusetup.base import log
from gpusetup.base.errors import ELSEWHERE_HINT, Failure, Unreachable
from gpusetup.base.programs import last_lines, run_program
from gpusetup.fetch.locking_tools import tool_cache, tool_temp
from gpusetup.model.profile import NO_SOURCES, PackageSources

_NETWORK_FAULTS = ("Failed to fetch", "error sending request", "Request failed after")
_NO_ROOM = re.compile(rf"\(os error ({errno.ENOSPC}|{errno.EDQUOT})\)")
_finding = threading.Lock()


def run_uv(
    arguments: list[str],
    *,
    index: str | None = None,
    named: PackageSources = NO_SOURCES,
    online: bool = True,
    input: str | None = None,
    import_path: Path | None = None,
) -> str:
    """Returns uv's output. `index` is searched before the user's own, which `named` may replace.

    Builds can import from `import_path`.
    """
    # Stray settings would install something other than the lock. Logins for indexes may stay.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("UV_", "PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX", "SSL_CERT_DIR"))
        or name.startswith(("UV_HTTP_", "UV_KEYRING", "UV_NO_GITHUB_FAST_PATH"))
    }
    environment |= {
        "UV_CACHE_DIR": str(tool_cache("uv")),
        "TMPDIR": str(tool_temp()),
        "UV_NO_CONFIG": "1",
        "UV_NO_PROGRESS": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "NO_COLOR": "1",
    }
    environment |= {"PYTHONPATH": str(import_path)} if import_path else {}
    environment |= network_variables(index, named) if online else {"UV_OFFLINE": "1"}
    if online and (named.no_index or _ignores_indexes()):
        arguments = [*arguments, "--no-index"]  # the one setting that has no variable
    result = run_program(
        [_uv_path(), *arguments], environment=environment, input=input, check=False
    )
    if result.returncode != 0:
        if online and (lost := re.search(r"([\w.-]+) was not found in the package", result.stderr)):
            from gpusetup.fetch.index import require_access

            require_access(lost[1], named)
        kind = Unreachable if any(text in result.stderr for text in _NETWORK_FAULTS) else Failure
        lines = result.stderr.strip().splitlines()
        first = f"  {lines[0]}\n  ...\n" if len(lines) > 20 else ""
        advice = f"{ELSEWHERE_HINT} " if _NO_ROOM.search(result.stderr) else ""
        message = f"uv failed:\n{first}{last_lines(result, 20)}"
        raise kind(message, f"{advice}The log is {log.path()}.")
    return result.stdout


def network_variables(
    first_index: str | None, named: PackageSources = NO_SOURCES
) -> dict[str, str]:
    """Settings travel as variables, which keeps their passwords off the command line."""
    from gpusetup.fetch import client_variables, settings

    pip = settings.pip_settings()
    settings.warn_of_unused_index_settings()
    indexes, default = settings.named_indexes(first_index, named), pip.index
    # In order, a framework's index would hide the newer releases of all that it has copies of.
    in_order = named.in_order or (pip.in_order and not indexes)
    if pip.in_order and not in_order and not named.index_url:
        log.say_once(
            "warning: this profile has its own index, so uv's are not preferred to others."
        )
    if named.index_url and indexes:
        default = indexes.pop()  # uv searches its default last
    else:
        indexes += pip.extra_indexes
    links = (link.replace(",", "%2C") for link in (*named.find_links, *pip.find_links))
    variables = {
        "UV_DEFAULT_INDEX": default,
        "UV_INDEX": " ".join(indexes),
        # The second is what pip does with several indexes.
        "UV_INDEX_STRATEGY": "first-index" if in_order else "unsafe-best-match",
        "UV_FIND_LINKS": ",".join(links),
        "UV_INSECURE_HOST": " ".join(pip.trusted_hosts),
        "UV_HTTP_TIMEOUT": str(max(int(pip.timeout), 1)) if pip.timeout else None,
        "UV_SYSTEM_CERTS": "1",
        "SSL_CLIENT_CERT": pip.client_certificate,
        **client_variables.for_uv_and_git(),
        **client_variables.for_pip(),
    }
    return {name: value for name, value in variables.items() if value}


def _ignores_indexes() -> bool:
    from gpusetup.fetch import settings

    return settings.pip_settings().no_index


def _uv_path() -> str:
    from uv import find_uv_bin

    with _finding:  # it asks sysconfig, whose first use is not safe in several threads
        return find_uv_bin()
