"""What resolving has to tell, such as a pin that it loosened. A plan shows it before it asks."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpusetup.base import log

_collecting: list[list[str]] = []


def remark(text: str) -> None:
    if not _collecting:
        log.say(text)
    elif text not in _collecting[-1]:
        _collecting[-1].append(text)


@contextmanager
def collected_remarks() -> Iterator[list[str]]:
    """After a failure there is no plan to show them, so they are said then."""
    remarks: list[str] = []
    _collecting.append(remarks)
    try:
        yield remarks
    except BaseException:
        for text in remarks:
            log.say(text)
        raise
    finally:
        _collecting.pop()
