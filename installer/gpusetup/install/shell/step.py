"""Makes a stack the default, or none."""

from functools import cached_property
from typing import Literal

from gpusetup.base import files, folders
from gpusetup.base.units import listed
from gpusetup.install.shell import block
from gpusetup.install.shell.login_shell import login_shell
from gpusetup.install.shell.rc_file import RcFile, everyones_rc_files, users_rc_files
from gpusetup.install.shell.settings import ShellSettings
from gpusetup.records import stacks
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import DONE, Status, Step, Work


class ShellStep(Step):
    id = "shell"

    def __init__(self, stack: Stack | None, edit: bool = True, everyone: bool = False) -> None:
        """With `edit` off, the stack is the default for gpusetup's own commands alone."""
        self._stack, self._edit, self._everyone = stack, edit, everyone
        self._link = stacks.everyones_default_link() if everyone else stacks.default_link()
        self._target = str(stack.folder) if stack else None
        self._was_default = files.link_target(self._link) == self._target
        self.notes: list[str] = []  # of the run, where this step is all of it

    @property
    def summary(self) -> str:
        whose = "everyone's" if self._everyone else "the"
        if self._stack is None:
            return f"Unset {whose} default stack"
        changing = [rc for rc in self._outdated if rc.writable] if self._was_default else []
        if changing:
            where = listed([folders.tilde(rc.path) for rc in changing])
            return f"Bring gpusetup's block up to date in {where}"
        where = "in new shells" if self._edit else "for `gpusetup run`, with no rc file changed"
        if self._edit and self._other_shell:
            where = f"for gpusetup and bash, but not for {self._other_shell}"
        return f"Make {self._stack.name} {whose} default {where}"

    @property
    def audience(self) -> Literal["user", "everyone"]:
        return "everyone" if self._everyone else "user"

    @property
    def edits_files(self) -> bool:
        return any(rc.writable for rc in self._outdated)

    @property
    def reaches_new_shells(self) -> bool:
        return self._edit and not self.warnings

    @property
    def warnings(self) -> list[str]:
        stack = self._stack
        cure = f'add eval "$(gpusetup env {stack.name})" to it' if stack else "remove the block"
        found = [
            f"{folders.tilde(rc.path)} is read-only, so it is left alone: {cure} yourself."
            for rc in self._outdated
            if not rc.writable
        ]
        if stack and self._edit and self._other_shell:
            found.append(f"Your shell is {self._other_shell}, where new shells do not use it.")
        return found

    @property
    def _other_shell(self) -> str | None:
        shell = login_shell()
        return None if shell.reads_our_block or self._everyone else shell.name

    def inspect(self) -> Status:
        return Status(
            needed=bool(self.edits_files or files.link_target(self._link) != self._target)
        )

    def details(self) -> list[str]:
        import difflib

        changes: dict[tuple[str, ...], list[str]] = {}
        for rc in (rc for rc in self._outdated if rc.writable):
            before, after = _shown(rc.read()), _shown(self._new_content(rc))
            diff = [line for line in difflib.ndiff(before, after) if line[0] in "+-"]
            changes.setdefault(tuple(diff), []).append(folders.tilde(rc.path))
        return [line for diff, at in changes.items() for line in (f"in {' and '.join(at)}:", *diff)]

    def apply(self, work: Work) -> None:
        for rc in self._outdated:
            if rc.writable:
                rc.write(work.journal, self._new_content(rc))
        work.journal.set_links({self._link: self._target})

    @cached_property
    def _outdated(self) -> list[RcFile]:
        if not self._edit:
            return []
        found = []
        for rc in everyones_rc_files() if self._everyone else users_rc_files():
            content = rc.read()
            has_block = block.block_in(content) is not None
            if self._stack is None:
                outdated = has_block
            else:
                outdated = (rc.wanted or has_block) and not block.is_current(
                    content, self._settings(rc).digest()
                )
            if outdated:
                found.append(rc)
        return found

    def _settings(self, rc: RcFile) -> ShellSettings:
        assert self._stack is not None
        return ShellSettings.for_stack(self._stack, rc.dialect, self._everyone)

    def _new_content(self, rc: RcFile) -> bytes | None:
        if self._stack is None:
            return block.without_block(rc.read())
        settings = self._settings(rc)
        return block.with_block(rc.read(), settings.lines(), settings.digest())


class OtherDefaultStep(Step):
    """Stands in the plan of a stack that does not become the default."""

    id = "shell"

    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    @property
    def summary(self) -> str:
        return f"Leave the default as it is (`gpusetup use {self._stack.name}` changes it)"

    def inspect(self) -> Status:
        return DONE

    def apply(self, work: Work) -> None:
        raise AssertionError("never needed")


def has_block() -> bool:
    """Whether gpusetup has been allowed into a start-up file."""
    found = (*users_rc_files(), *everyones_rc_files())
    return any(block.block_in(rc.read()) is not None for rc in found)


def _shown(content: bytes | None) -> list[str]:
    return (block.block_in(content) or b"").decode(errors="replace").splitlines()
