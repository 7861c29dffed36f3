"""Which of a package's extras and dependency groups are taken."""

import re
from collections.abc import Iterable

from packaging.utils import canonicalize_name

from gpusetup.projects.families import family_of, is_framework
from gpusetup.projects.needs import Needs

_LEAST_WANTED = r"cpu|tpu|rocm|xpu|mac|^(all|dev|test|docs?|optional)"


def take_extras(needs: Needs, names: Iterable[str]) -> None:
    """An extra may name others of the same package."""
    by_name = {canonicalize_name(name): members for name, members in needs.extras.items()}
    waiting = [*names, *(e for r in needs.requirements if r.name == needs.name for e in r.extras)]
    while waiting:
        for member in by_name.pop(canonicalize_name(waiting.pop(0)), ()):
            waiting += member.extras if member.name == needs.name else ()
            needs.requirements.append(member)
    needs.requirements = [each for each in needs.requirements if each.name != needs.name]


def take_framework_extra(needs: Needs, framework: str) -> None:
    """Libraries often leave the framework to an extra."""
    if any(is_framework(r.name) and family_of(r.name) == framework for r in needs.requirements):
        return

    def cost(name: str) -> tuple[bool, bool, int]:
        is_for_gpu = re.search(r"gpu|cu(da|\d)", name)
        return bool(re.search(_LEAST_WANTED, name)), not is_for_gpu, len(needs.extras[name])

    for name in sorted(needs.extras, key=cost):
        own = [each for each in needs.extras[name] if family_of(each.name) == framework]
        if any(is_framework(each.name) for each in own):
            if cost(name)[0]:  # the rest of it is for developers, or for another machine
                needs.requirements += own
            else:
                take_extras(needs, [name])
                needs.notes.append(f"Took the extra `{name}`, since it names the framework.")
            return
