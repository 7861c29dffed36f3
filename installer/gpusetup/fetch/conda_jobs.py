"""Waits for rattler's asynchronous jobs."""

import asyncio
import sys
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")

_LONGEST_WAIT = 5


def run_job(job: Coroutine[Any, Any, Result]) -> Result:
    """Returns once rattler's thread, which delivers the result, has left the interpreter too.

    One that is still inside when Python exits aborts the process (pyo3-async-runtimes, issue 40).
    """
    try:
        return asyncio.run(job)
    finally:
        deadline = time.monotonic() + _LONGEST_WAIT
        while _has_foreign_threads() and time.monotonic() < deadline:
            time.sleep(0.001)


def _has_foreign_threads() -> bool:
    return bool(sys._current_frames().keys() - {each.ident for each in threading.enumerate()})
