"""What the user asked `plan`, `install` or `bundle` for."""

from dataclasses import dataclass, field
from pathlib import Path

from gpusetup.fetch.sources import Sources
from gpusetup.model.target import Target


@dataclass(frozen=True)
class Request:
    target: Target = field(default_factory=Target)
    sources: Sources = field(default_factory=Sources)
    profile: str | None = None
    project: Path | None = None  # with `profile`, that takes the place of the project's own pins
    cpu: bool = False
    scope: str | None = None
    prefix: Path | None = None
    all_users: bool = False
    kernel: bool = False
    modify_shell: bool = True
    keep_old: bool = False
    with_driver: bool = False
    force: bool = False
    other_machine: bool = False  # --gpu describes a machine that may not be this one
    nvcc: bool = False
    no_nvcc: bool = False  # also where a project, a profile or an earlier run has asked for it
    scope_set_by: str | None = None  # the script whose default `scope` is
