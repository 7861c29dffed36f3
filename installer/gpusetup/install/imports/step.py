"""Imports a stack's packages from a clean environment. If one fails, the stack stays."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpusetup.base import folders
from gpusetup.base.units import listed
from gpusetup.install.layout import Layout
from gpusetup.install.problem import LenientStep, Problem
from gpusetup.install.steps.proof import CPU_ONLY, clean_environment
from gpusetup.records.manifest import MANIFEST, Manifest, entry_for
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import Status, Step, Work, needed_because

if TYPE_CHECKING:
    from gpusetup.install.python_packages import PythonPackage

_FAILED = ".imports-failed"


class ImportsStep(LenientStep):
    id = "imports"

    def __init__(self, layout: Layout, stack: Stack, earlier: Sequence[Step]) -> None:
        assert layout.profile.python
        self._layout, self._stack, self._earlier = layout, stack, earlier
        self._python, self._mark = layout.profile.python, layout.folder / _FAILED

    @property
    def summary(self) -> str:
        what = ["its packages"] if self._python.import_packages else []
        what += [listed(self._python.imports)] if self._python.imports else []
        return f"Prove it: import {', and '.join(what)}"

    def inspect(self) -> Status:
        if self._mark.exists():
            return needed_because("an import failed last time")
        return Status(needed=any(step.needed for step in self._earlier))

    def apply(self, work: Work) -> None:
        from gpusetup.install.cures import cure_for_import, error_line, outside_need
        from gpusetup.install.imports.running import Importer
        from gpusetup.install.python_packages import python_packages

        assert self._stack.python
        packages = python_packages(self._layout)
        folders.cache().mkdir(parents=True, exist_ok=True)
        scratch = work.journal.scratch(folders.cache())
        importer = Importer(self._stack.python, clean_environment(scratch) | CPU_ONLY, scratch)
        named = set()
        for module, failure in importer.failures(self._modules(packages)).items():
            line = error_line(failure.error)
            if (fault := (module.partition(".")[0], line)) in named:
                continue
            named.add(fault)
            need = outside_need(line)
            if failure.timed_out or need:
                why = "it did not finish in time" if failure.timed_out else f"it needs {need}"
                work.notes.append(f"`import {module}` is not proven, as {why}.")
                continue
            owner = next((each for each in packages.values() if each.has(module)), None)
            whose = f"{owner.name} {owner.version}: " if owner else ""
            cure = cure_for_import(failure.error, owner, list(packages.values()), self._stack)
            self.problems += (Problem(f"{whose}`import {module}` fails: {line}", cure),)
        self._remember(work)

    def _modules(self, packages: "dict[str, PythonPackage]") -> list[str]:
        from gpusetup.catalog.conda_wishes import wishes_of
        from gpusetup.catalog.requirement import parse
        from gpusetup.host.pythons import canonical

        names = []
        if self._python.import_packages:
            names += [each.name for each in map(parse, self._python.packages) if each]
            wishes = wishes_of(self._layout.profile, self._layout.recipe.lock)
            names += [canonical(wish.name) for wish in wishes if wish.required]
        main = (module for n in names if n in packages for module in packages[n].main_modules)
        return list(dict.fromkeys((*self._python.imports, *main)))

    def _remember(self, work: Work) -> None:
        """The mark is in the stack's list of files, so that it is not taken for the user's."""
        manifest = Manifest.read(self._layout.folder)
        if manifest is None or bool(self.problems) == self._mark.exists():
            return
        entries = {name: entry for name, entry in manifest.entries.items() if name != _FAILED}
        if self.problems:
            work.journal.write_file(self._mark, b"", 0o644)
            entries[_FAILED] = entry_for(str(self._mark))
        else:
            work.journal.set_aside(self._mark)
        listing = Manifest(manifest.inputs, entries).to_bytes()
        work.journal.write_file(self._layout.folder / MANIFEST, listing)
