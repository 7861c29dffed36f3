"""The framework and its packages, in a virtual environment on the stack's own Python."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup.base import folders
from gpusetup.base.credentials import without_secrets
from gpusetup.base.programs import run_program
from gpusetup.base.units import counted
from gpusetup.fetch import wheels
from gpusetup.install.layout import Layout
from gpusetup.install.tree_step import TreeStep
from gpusetup.model.artifact import Artifact
from gpusetup.model.frameworks import FRAMEWORKS
from gpusetup.model.lock import WHEELS
from gpusetup.records import user_packages
from gpusetup.records.stacks import read_stack
from gpusetup.transaction.step import Work

if TYPE_CHECKING:
    from gpusetup.fetch.bytecode import EarlyBytecode
    from gpusetup.fetch.fetcher import Fetcher


class FrameworkStep(TreeStep):
    def __init__(self, layout: Layout) -> None:
        super().__init__(layout, "framework", "env")
        part = layout.recipe.lock.parts.get(WHEELS)
        self.unlocked = part.unlocked if part else ()
        self.locked = layout.recipe.lock.files(WHEELS)
        self._bytecode: EarlyBytecode | None = None

    @property
    def package_names(self) -> set[str]:
        """Also of those that are built later, in the finished stack."""
        from gpusetup.catalog.pylock import name_of_unlocked

        python = self.layout.profile.python
        named = map(name_of_unlocked, (*self.unlocked, *(python.from_source if python else ())))
        return {*(file.name for file in self.locked), *filter(None, named)}

    @property
    def summary(self) -> str:
        framework, cuda = self.layout.profile.framework, self.layout.profile.cuda
        if framework is None:
            return "Create a Python environment"
        brings = (
            f", with CUDA {cuda.release} and cuDNN as wheels" if cuda and cuda.in_wheels else ""
        )
        return f"Install {FRAMEWORKS[framework.name]} {framework.version}{brings}"

    def details(self) -> list[str]:
        count = len(self.artifacts())
        what = f"{counted(count, 'wheel')}, locked by hash" if count else "not locked yet"
        command = f"uv pip install --no-deps --python {folders.tilde(self.folder)} <{what}>"
        return [command, *(f"and, with no hash to check: {entry}" for entry in self.unlocked)]

    def artifacts(self) -> list[Artifact]:
        return [Artifact.locked(file) for file in self.locked if not file.build]

    def inputs(self) -> list[object]:
        framework = self.layout.profile.framework
        pins = framework.pins if framework else ()
        unlocked = list(map(without_secrets, self.unlocked))
        return [*super().inputs(), self.layout.profile.versions["python"], unlocked, pins]

    def prepare(self, fetcher: "Fetcher", confirm: Callable[[str], None]) -> None:
        pythons = (
            file for file in self.layout.recipe.lock.files("python") if file.name == "python"
        )
        if (framework := self.layout.profile.framework) and (python := next(pythons, None)):
            interpreter = Artifact.locked(python)
            self._bytecode = fetcher.compile_early(framework.name, interpreter, self.artifacts())

    def build(self, work: Work) -> dict[str, str]:
        from gpusetup.install.steps.pins import write_pins

        base, prompt = (
            self.layout.folder / "python/bin/python",
            f"--prompt={self.layout.profile.name}",
        )
        run_program([base, "-I", "-B", "-m", "venv", "--without-pip", prompt, self.folder])
        sources, locked = work.fetcher.sources, self.artifacts()
        online, headers = not sources.offline, self._headers()
        day = python.resolve_before if (python := self.layout.profile.python) else None
        environment = wheels.Environment(self.folder, online, sources, locked, headers, day)
        environment.link(locked)
        hashes = environment.check(locked)
        if self._bytecode:
            self._bytecode.move_into(self.folder / self.layout.site_packages)
        if self.unlocked:
            environment.install_unlocked(self.unlocked)
        write_pins(self.folder, self.layout.profile)
        user_packages.record_originals(self.folder)
        return hashes

    def _headers(self) -> Path | None:
        """Only where a package is known to need them: they would mislead other builds."""
        if not self.layout.has_conda_packages:
            return None
        from gpusetup.catalog.system_libraries import needs_of

        needs = needs_of(self.locked)
        return self.layout.folder / "conda" if any(n.compiled_against for _, n in needs) else None

    def hand_over(self, old: Path, added: list[str], work: Work) -> None:
        if left := user_packages.hand_over(old, self.folder, added):
            work.notes.append(
                f"Left out what you had installed and the profile rules out: {' '.join(left)}. "
                "`gpusetup undo` brings the earlier environment back."
            )
        if (stack := read_stack(self.layout.folder)) and stack.made_in:
            user_packages.repoint_scripts(self.folder, added, stack.made_in / self.folder.name)
