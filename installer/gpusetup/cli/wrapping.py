"""Paragraphs that fit the terminal."""

import os
import re
import shutil
import sys
import textwrap

from gpusetup.cli import output


def labelled(label: str, text: str) -> str:
    width = max(40, min(shutil.get_terminal_size((100, 24)).columns, 100))
    return "\n".join(wrapped(label + output.printable(text).replace("\n", " "), width, len(label)))


def fitted(text: str, width: int | None) -> str:
    text = output.printable(text)
    return "\n".join(wrapped(text, width, 2)) if width else text


def wrapped(text: str, width: int, indent: int = 0) -> list[str]:
    """A `command` stays on one line, so that it can be copied, and so does a size."""
    if "\n" in text:
        return [row for line in text.split("\n") for row in wrapped(line, width, indent)]
    if len(text) <= width:
        return [text]
    pieces = re.sub(r"(?<=\d) (?=[kMG]?B\b)", "\0", text).split("`")
    pieces[1::2] = [piece.replace(" ", "\0") for piece in pieces[1::2]]
    rows = textwrap.wrap(
        "`".join(pieces),
        width,
        subsequent_indent=" " * indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [row.replace("\0", " ") for row in rows]


def unstyled(text: str) -> str:
    return re.sub(r"\x1b\[\d*m", "", text)


def terminal_width(on_stderr: bool = False) -> int | None:
    """None where the text goes to a file or a pipe."""
    stream = sys.stderr if on_stderr else sys.stdout
    if stream is None or not stream.isatty():
        return None
    return max(40, os.get_terminal_size(stream.fileno()).columns or 80)
