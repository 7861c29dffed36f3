"""`clean`: frees the cache, and the backups for `undo`. Installed stacks keep working."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpusetup.base import files, folders, privilege
from gpusetup.base.activity import activity, waiting
from gpusetup.fetch import built_wheels, cache_contents
from gpusetup.operations.consent import Consent
from gpusetup.records.stacks import installed_stacks
from gpusetup.records.user_packages import built_packages
from gpusetup.transaction import inventory
from gpusetup.transaction.history import Run, finished_runs
from gpusetup.transaction.journal import is_run_id
from gpusetup.transaction.runner import Runner, locked

ROOTS_KEPT = folders.SYSTEM_RECORDS / "kept"


@dataclass(frozen=True)
class Clutter:
    folders: list[Path]
    runs: list[Run]
    roots_kept: bool
    entries: list[Path] = field(default_factory=list)  # what goes of `folders`
    spared: list[Path] = field(default_factory=list)  # what is in them, and none of gpusetup's
    not_ours: list[str] = field(default_factory=list)  # among the backups, and so lost for good

    @property
    def paths(self) -> list[Path]:
        journals = (half.folder for run in self.runs for half in run.halves)
        return [*self.folders, *journals, *([ROOTS_KEPT] if self.roots_kept else [])]

    @property
    def is_empty(self) -> bool:
        return not self.paths

    @property
    def needs_root(self) -> bool:
        return self.roots_kept or any(run.system for run in self.runs)

    @property
    def closed_runs(self) -> list[str]:
        """The ids of those into whose backups only root can look."""
        halves = (run.system for run in self.runs if run.system)
        return [half.id for half in halves if not os.access(half.held, os.R_OK)]

    @waiting("Measuring what can be freed")
    def size_of(self, folder: Path) -> int:
        return sum(freeable(entry) for entry in self.entries if entry.is_relative_to(folder))


@waiting("Looking through the cache and backups")
def find_clutter(cache_only: bool) -> Clutter:
    entries, spared = cache_contents.cache_contents()
    in_use = _built_wheels_in_use()
    entries = [entry for entry in entries if entry not in in_use]
    kept, logs = folders.state() / "kept", folders.state() / "logs"
    if not cache_only:
        for path in (*sorted(kept.glob("*")), *sorted(logs.glob("*"))):
            ours = is_run_id(path.name) if path.parent == kept else _is_log(path)
            (entries if ours else spared).append(path)
    places = (folders.cache(), kept, logs)
    present = [place for place in places if any(e.is_relative_to(place) for e in entries)]
    if cache_only:
        return Clutter(present, [], False, entries, spared)
    admin = privilege.is_admin()
    runs = [run for run in finished_runs() if run.is_mine or (admin and run.stack is None)]
    runs = [run for run in runs if admin or run.system is None]
    roots = sorted(ROOTS_KEPT.glob("*")) if admin else []
    readable = (half for run in runs for half in run.halves if os.access(half.held, os.R_OK))
    not_ours = [name for half in readable for name in inventory.not_ours_in(half)]
    for backups in (*(entry for entry in entries if entry.parent == kept), *roots):
        not_ours += map(str, inventory.outline(backups))
    return Clutter(present, runs, bool(roots), entries, spared, not_ours)


def clean_up(
    cache_only: bool, consent: Consent, show: Callable[[Clutter], None]
) -> tuple[Clutter, int]:
    """Returns what there was, and the bytes that were freed."""
    with locked() as runner:
        clutter = find_clutter(cache_only)
        if clutter.is_empty:
            return clutter, 0
        if ids := clutter.closed_runs:
            with waiting("Looking through root's backups"):
                roots = runner.root_worker.request("not_ours", ids=ids)
            clutter = replace(clutter, not_ours=[*clutter.not_ours, *roots])
        show(clutter)
        consent.require("Go ahead?", removes=True)
        with activity("Delete the files"):
            return clutter, clean(runner, clutter)


def clean(runner: Runner, clutter: Clutter) -> int:
    """Returns the bytes that were freed."""
    freed = 0
    if clutter.needs_root:
        ids = [run.id for run in clutter.runs if run.system]
        freed += runner.root_worker.request("clean", ids=ids)
    for run in clutter.runs:
        if run.user:
            freed += freeable(run.user.folder)
            run.user.delete()
    for entry in clutter.entries:
        freed += freeable(entry)
        files.remove(entry)
    cache_contents.remove_empty_folders()
    return freed


def freeable(folder: Path) -> int:
    """Files that a stack has a hard link to take up their space until the stack goes."""
    if not files.is_real_folder(folder):
        return files.size_of(folder)
    sizes = (entry.stat(follow_symlinks=False) for entry in files.walk_files(folder))
    return sum(facts.st_size for facts in sizes if facts.st_nlink == 1)


def _built_wheels_in_use() -> set[Path]:
    """They may have taken hours, and a repair or a bundle needs them."""
    built = (built_packages(stack.folder / "env") for stack in installed_stacks())
    return {built_wheels.folder_of(key) for keys in built for key in keys.values()}


def _is_log(path: Path) -> bool:
    return bool(re.fullmatch(r"\d{8}-\d{6}-\d+(-build-[\w-]*)?\.log", path.name))
