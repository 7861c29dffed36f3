"""Takes a stack's own folder away."""

import hashlib
import os
from functools import cached_property
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.units import listed
from gpusetup.host.system import read_text
from gpusetup.install.steps.kernel import kernel_file, specification
from gpusetup.records import stacks, user_packages
from gpusetup.records.own_files import OwnFiles
from gpusetup.transaction.file_changes import DroppedLink, EmptiedFolder, MadeFolder
from gpusetup.transaction.forgetting import forget_installs, installs_of
from gpusetup.transaction.journal import user_journals
from gpusetup.transaction.step import NEEDED, Status, Step, Work
from gpusetup.transaction.stored_journal import SYSTEM_JOURNALS


class RemoveStackStep(Step):
    id = "stack"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.needs_root = bool(installs_of(folder, SYSTEM_JOURNALS))

    @property
    def summary(self) -> str:
        return f"Remove {folders.tilde(self._folder)}"

    def inspect(self) -> Status:
        return Status(needed=bool(self._folder.exists() or self._registrations or self.needs_root))

    def details(self) -> list[str]:
        lines = [f"remove the Jupyter kernel {file.parent.name}" for file in self._kernels]
        if packages := self._users_packages:
            lines.append(f"back up the packages that you added: {packages}")
        if names := OwnFiles().sort_out(self._folder).outline:
            lines.append(f"back up what gpusetup cannot make again: {listed(names, 3) or 'all'}")
        return lines

    def apply(self, work: Work) -> None:
        journal = work.journal
        if packages := self._users_packages:
            work.notes.append(f"The packages that you added are backed up: {packages}.")
        # They are looked at in the opposite order, the innermost first.
        for folder in sorted(self._own_folders()):
            journal.record(EmptiedFolder(str(folder)))
        forget_installs(journal, str(self._folder))
        if self.needs_root:
            work.root_worker.call(forget_installs, str(self._folder))
        for file in self._kernels:
            if stack := stacks.read_stack(self._folder):
                journal.note_own({str(file): hashlib.sha256(specification(stack)).hexdigest()})
            journal.discard(file)
        for link in self._registrations:
            journal.record(DroppedLink(str(link), str(self._folder)))
        if self._folder.exists():
            journal.discard(self._folder)

    def _own_folders(self) -> set[Path]:
        """Those that can only be ours, and those that this stack's installs made."""
        runs = installs_of(self._folder, user_journals())
        made = {Path(c.path) for run in runs for c in run.changes() if isinstance(c, MadeFolder)}
        made = {folder for folder in made if not folder.is_relative_to(self._folder)}
        made |= {folder for link in self._registrations for folder in link.parents[:2]}
        return made | {folders.data(), stacks.own_folder(), *(f.parent for f in self._kernels)}

    @cached_property
    def _registrations(self) -> list[Path]:
        links = (folder / stacks.registry_name(self._folder) for folder in stacks.registries())
        return [link for link in links if link.is_symlink() and os.access(link.parent, os.W_OK)]

    @cached_property
    def _kernels(self) -> list[Path]:
        made_in = (stack := stacks.read_stack(self._folder)) and stack.made_in
        quoted = files.json_bytes((made_in or self._folder) / "env/bin/python").decode().strip()
        candidates = (kernel_file(self._folder.name, everyone) for everyone in (False, True))
        return [f for f in candidates if quoted in read_text(f) and os.access(f.parent, os.W_OK)]

    @property
    def _users_packages(self) -> str:
        return ", ".join(sorted(user_packages.users_packages(self._folder / "env")))


class DropTreeStep(Step):
    """For a folder that the stack no longer needs, after a change of scope or profile."""

    id = "tidy"

    def __init__(self, tree: Path) -> None:
        self._tree = tree

    @property
    def summary(self) -> str:
        return f"Move {folders.tilde(self._tree)} aside: the stack no longer uses it"

    def inspect(self) -> Status:
        return NEEDED

    def apply(self, work: Work) -> None:
        work.journal.set_aside(self._tree)
