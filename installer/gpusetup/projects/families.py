"""Which framework a package belongs to."""

import re
from functools import cache

from gpusetup.model.frameworks import KINDS
from gpusetup.projects import knowledge


@cache
def family_of(package: str) -> str | None:
    """The framework that a package is, or is made for."""
    return next((name for name, kind in KINDS.items() if re.fullmatch(kind.add_ons, package)), None)


def framework_needed_by(package: str) -> str | None:
    return family_of(package) or knowledge.frameworks_needed().get(package)


def is_framework(package: str) -> bool:
    return any(package in kind.packages for kind in KINDS.values())
