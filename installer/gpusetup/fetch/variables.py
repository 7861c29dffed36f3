"""pip's ${NAME}. An address keeps the name until it is used, so that no record has the value."""

import os
import re
from collections.abc import Iterable

from gpusetup.base.errors import BadInput, hide

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_UP_TO_HOST = re.compile(r"^[^/]*://([^/]*@)?")
_SHORTEST_SECRET = 6  # hiding a shorter value would garble other words


def variables_in(text: str) -> list[str]:
    return list(dict.fromkeys(_VARIABLE.findall(text)))


def filled_in(text: str, where: object) -> str:
    """pip would leave the name of an unset or empty variable, and go on without the login."""
    for name in variables_in(text):
        if name != name.upper():
            hint = f"Write ${{{name.upper()}}}, and set that."
            raise BadInput(f"{where}: pip fills in only upper-case variables, not {name}.", hint)
        if not os.environ.get(name):
            hint = f"Set it (export {name}=...), then try again."
            raise BadInput(f"{where}: the variable {name} is not set, or is empty.", hint)
    filled = _VARIABLE.sub(lambda found: os.environ[found[1]], text)
    if "://" in filled and "file:" not in filled:
        # A login is hidden anyway, but some indexes take their token in the path.
        for name in variables_in(_UP_TO_HOST.sub("", text)):
            value = _UP_TO_HOST.sub("", os.environ[name]).rstrip("/")
            if len(value) >= _SHORTEST_SECRET:
                hide(value, f"${{{name}}}")
    return filled


def with_names(text: str, names: Iterable[str]) -> str:
    """Takes the values of these variables out again."""
    for name in names:
        if len(value := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(value, f"${{{name}}}")
    return text
