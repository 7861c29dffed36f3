"""Which stacks use each system component. One that gpusetup installed goes with its last user."""

import os
from pathlib import Path

from gpusetup.base import files
from gpusetup.base.errors import Refused
from gpusetup.host.toolkits import DEFAULT_LINK
from gpusetup.packages.system import package_manager
from gpusetup.records.system_components import (
    EXTRAS,
    SystemComponent,
    read_component,
    read_components,
    recorded_contents,
    unneeded_extras_record,
)
from gpusetup.transaction.file_changes import EmptiedFolder, LoaderCache
from gpusetup.transaction.journal import Journal
from gpusetup.transaction.root import root_action
from gpusetup.transaction.step import NEEDED, Status, Step, Work


def save(journal: Journal, component: SystemComponent, stack: str) -> None:
    """Writes a component's record, with its earlier users and this stack."""
    earlier = read_component(component.key)
    component.users = sorted({*(earlier.users if earlier else ()), stack})
    journal.write_file(component.record, component.to_bytes())


def purge_foreign(journal: Journal, path: Path) -> None:
    """Moves what is not ours out of the way. As a purge, it outlasts the stack's `uninstall`."""
    if os.path.lexists(path):
        step, journal.step = journal.step, "purge"
        journal.set_aside(path)
        journal.step = step


@root_action
def join_component(journal: Journal, key: str, version: str, folder: str, stack: str) -> None:
    save(journal, read_component(key) or SystemComponent(key, version, folder, owned=False), stack)


class LeaveComponentStep(Step):
    needs_root = True

    def __init__(self, component: SystemComponent, stack: Path, permanent: bool) -> None:
        self._component, self._stack, self._permanent = component, str(stack), permanent
        self.id = component.kind
        self._goes = component.owned and component.users == [self._stack]

    @property
    def summary(self) -> str:
        title = f"{'CUDA' if self.id == 'toolkit' else 'cuDNN'} {self._component.version}"
        if self._goes:
            return f"Remove {title} from {self._component.folder}"
        why = "another stack uses it" if self._component.owned else "it was there before"
        return f"Keep {title} in {self._component.folder}: {why}"

    @property
    def going(self) -> list[Path]:
        names = list(self._component.files) or [self._component.folder]
        return list(map(Path, names)) if self._goes else []

    def details(self) -> list[str]:
        if not self._goes:
            return []
        packages = " ".join(self._component.packages)
        lines = [f"remove the packages {packages}"] if packages else []
        return lines + [f"remove {path}" for path in self._component.extras]

    def inspect(self) -> Status:
        return NEEDED

    def apply(self, work: Work) -> None:
        work.notes += work.root_worker.call(
            leave_component, self._component.key, self._stack, self._permanent
        )


@root_action
def leave_component(journal: Journal, key: str, stack: str, permanent: bool) -> list[str]:
    component = read_component(key)
    if component is None:
        return []
    component.users = [user for user in component.users if user != stack]
    if component.users:
        journal.write_file(component.record, component.to_bytes())
        return []

    def remove(path: Path) -> None:
        if permanent:  # cuDNN's files wait outside the toolkit, which may go next
            journal.discard(path, DEFAULT_LINK.parent if str(path) in component.files else None)
        else:
            journal.set_aside(path)

    notes = []
    if component.owned:
        journal.record(LoaderCache())
        still_wanted = {
            name for other in read_components() if other.key != key for name in other.extras
        }
        names = (*component.extras, *([] if component.packages else component.files))
        paths = [Path(name) for name in names if name not in still_wanted]
        journal.note_own(recorded_contents(component))
        if component.packages:
            notes += _remove_packages(component, journal)
        elif not component.files:
            _release_default_link(journal, component)
            paths.append(Path(component.folder))
        for folder in component.folders:
            journal.record(EmptiedFolder(folder))
        taken_over = package_manager().owners(paths)
        for path in paths:
            if os.path.lexists(path) and path not in taken_over:
                remove(path)
    remove(component.record)
    if unneeded_extras_record():
        remove(EXTRAS)
    return notes


def _remove_packages(component: SystemComponent, journal: Journal) -> list[str]:
    # A package that somebody has upgraded since is theirs now.
    installed = package_manager().installed(*component.packages)
    ours = [package.name for package in installed if package.version.startswith(component.version)]
    if not ours:
        return []
    try:
        package_manager().remove(journal, ours)
    except Refused as refusal:
        return [f"Kept {' and '.join(ours)}. {refusal.message}"]
    return []


def _release_default_link(journal: Journal, component: SystemComponent) -> None:
    if os.path.realpath(DEFAULT_LINK) == os.path.realpath(component.folder) and files.link_target(
        DEFAULT_LINK
    ):
        others = [
            p.folder for p in read_components() if p.kind == "toolkit" and p.key != component.key
        ]
        journal.set_links({DEFAULT_LINK: others[-1] if others else None})
