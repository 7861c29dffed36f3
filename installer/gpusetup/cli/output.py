"""One result, rendered as text or as JSON. Progress and questions go to stderr."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn

import typer

from gpusetup.base.screen import status_line, wants_colour

SCHEMA = 1

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def finish(as_json: bool, data: Mapping[str, object], text: str, status: int = 0) -> NoReturn:
    if as_json:
        print_json(data)
    elif text:
        typer.echo(text)
    raise typer.Exit(status)


def print_json(data: Mapping[str, object]) -> None:
    print(json.dumps({"schema": SCHEMA, **data}, indent=2, default=str))


def printable(text: str) -> str:
    """Text from a file or a file name, made safe for a terminal."""
    return _CONTROL.sub("?", text)


def note(text: str) -> None:
    with status_line.hidden():
        typer.echo(printable(text), err=True)


def bold(text: str, colour: str | None = None) -> str:
    return typer.style(text, bold=True, fg=colour) if wants_colour() else text


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([bold(lines[0]), *lines[1:]])


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask(question: str, default: bool) -> bool:
    with status_line.hidden():
        return typer.confirm(question, default=default, err=True)
