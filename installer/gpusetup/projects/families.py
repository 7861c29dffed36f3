"""Which framework a package belongs to."""

from gpusetup.catalog.add_ons import family_of, framework_needed_by
from gpusetup.model.frameworks import KINDS

__all__ = ["family_of", "framework_needed_by", "is_framework"]


def is_framework(package: str) -> bool:
    return any(package in kind.packages for kind in KINDS.values())
