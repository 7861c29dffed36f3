"""The variables with which a command, or one shell, uses a stack."""

import os
from collections.abc import Iterable, Mapping

from gpusetup.records.stacks import Stack, installed_stacks, require_in_place


def stack_environment(stack: Stack, inherited: Mapping[str, str]) -> dict[str, str]:
    """`inherited` with this stack put first, and every other stack taken out."""
    everyone = [*installed_stacks(), require_in_place(stack)]
    ours = {entry for s in everyone for entry in (*s.path_entries, *s.library_entries)}
    set_by_stacks = {item for s in everyone for item in s.variables.items()}
    environment = {
        name: value
        for name, value in inherited.items()
        if (name, value) not in set_by_stacks and name not in ("PYTHONHOME", "LD_LIBRARY_PATH")
    }

    def search_path(first: Iterable[str], rest: str) -> str:
        others = (entry for entry in rest.split(":") if entry and entry not in ours)
        return ":".join([*filter(os.path.isdir, first), *others])

    environment["PATH"] = search_path(stack.path_entries, inherited.get("PATH", "/usr/bin:/bin"))
    if libraries := search_path(stack.library_entries, inherited.get("LD_LIBRARY_PATH", "")):
        environment["LD_LIBRARY_PATH"] = libraries
    return environment | stack.variables
