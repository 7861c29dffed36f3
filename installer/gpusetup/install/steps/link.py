"""Joins a stack's parts, so that its programs find CUDA with no variable set, and records it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpusetup import __version__
from gpusetup.base import files, folders
from gpusetup.base.errors import Failure
from gpusetup.base.rendering import TEMPLATES, render
from gpusetup.catalog.compiler import compiler_of
from gpusetup.install import libraries
from gpusetup.install.alias_library import alias_library
from gpusetup.install.compiler import home
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.layout import Layout
from gpusetup.model import tables
from gpusetup.model.frameworks import KINDS
from gpusetup.records import health, stacks
from gpusetup.records.manifest import MANIFEST, Manifest, damaged, entry_for
from gpusetup.records.recipe import RECIPE
from gpusetup.records.stacks import Stack
from gpusetup.transaction.step import DONE, NEEDED, Status, Step, Work, needed_because

if TYPE_CHECKING:
    from gpusetup.install.conda_tree import CondaTree

# The most that the driver allows for compiled kernels; its default is too small for a framework.
LARGEST_JIT_CACHE = 4 << 30
_HOOK, _PACKAGES_HOOK = "stack_hook.py", "packages_hook.py"


class LinkStep(Step):
    id = "link"

    def __init__(
        self, layout: Layout, stack: Stack, parts: Sequence[Step], needs_jit: bool
    ) -> None:
        self._layout, self._stack, self._parts = layout, stack, parts
        self._folder, self._needs_jit = layout.folder, needs_jit

    @property
    def summary(self) -> str:
        if self._layout.python and self._layout.profile.cuda:
            return "Let the stack's Python find CUDA with no variable set"
        return "Record the stack"

    def inspect(self) -> Status:
        manifest = Manifest.read(self._folder)
        if manifest is None or any(step.needed for step in self._parts):
            return NEEDED
        if manifest.inputs != self._inputs():
            return needed_because("its settings have changed")
        if damage := damaged(self._folder, manifest.entries):
            return needed_because(health.damage_text(damage))
        registered = all(files.link_target(p) == to for p, to in self._registration().items())
        recorded = stacks.read_stack(self._folder)
        whole = recorded and all(map(os.path.exists, recorded.library_files.values()))
        return DONE if registered and whole else NEEDED

    def apply(self, work: Work) -> None:
        from gpusetup.install.conda_tree import CondaTree

        before = Manifest.read(self._folder)
        ours = before.entries if before else {}
        found = libraries.cuda_libraries(self._layout)
        if lacking := [name for name in self._stack.libraries if name not in found]:
            raise Failure(
                f"The installed CUDA and cuDNN lack {', '.join(lacking)}.",
                "Check that the profile's files are those of the versions that it names.",
            )
        stack = replace(
            self._stack, library_files={n: str(found[n]) for n in self._stack.libraries}
        )
        conda = CondaTree(self._layout)
        compiler_links, compiler_texts = self._compiler_files(found)
        links = {
            name: str(target)
            for name, target in (conda.links() | compiler_links | self._links(found)).items()
            if name in ours or _is_free_for(self._folder / name, target)
        }
        launchers = {
            name: content
            for name, content in conda.launchers().items()
            if name in ours or not os.path.lexists(self._folder / name)
        }
        work.notes += conda.notes()
        texts = self._scripts(stack, links, found) | launchers | self._packages_hook(conda)
        texts |= compiler_texts | {
            RECIPE: files.json_bytes(self._layout.recipe.to_json()),
            stacks.RECORD: files.json_bytes(stack.to_json()),
        }
        # A link that the user has pointed elsewhere is backed up like any other file.
        changed = links.keys() & damaged(self._folder, ours)
        for name in sorted(ours.keys() - links.keys() - texts.keys() | changed):
            if os.path.lexists(self._folder / name):
                work.journal.set_aside(self._folder / name)
        work.journal.set_links({self._folder / name: target for name, target in links.items()})
        for name, content in texts.items():
            work.journal.write_file(
                self._folder / name, content, 0o755 if "bin/" in name else 0o644
            )
        entries = {name: entry_for(str(self._folder / name)) for name in (*links, *texts)}
        work.journal.write_file(
            self._folder / MANIFEST, Manifest(self._inputs(), entries).to_bytes()
        )
        work.journal.set_links(self._registration())

    def _inputs(self) -> str:
        recipe, stack = self._layout.recipe.to_json(), self._stack.to_json()
        # With these, a repeated install brings a better hook to a stack that exists.
        hook = files.sha256_of(TEMPLATES / f"{_HOOK}.j2"), tables.libraries_opened_by_name()
        inputs = [__version__, recipe, stack, self._needs_jit, hook]
        if self._has_packages_hook:
            inputs.append(files.sha256_of(TEMPLATES / f"{_PACKAGES_HOOK}.j2"))
        if compiler_of(self._layout.profile):
            inputs += [files.sha256_of(TEMPLATES / f"{name}.j2") for name in home.TEMPLATES]
        return files.digest_of(*inputs)

    def _compiler_files(self, found: dict[str, Path]) -> tuple[dict[str, Path], dict[str, bytes]]:
        if (compiler := compiler_of(self._layout.profile, self._layout.recipe.scope)) is None:
            return {}, {}
        made = home.CompilerHome(self._layout, compiler, found)
        return made.links(), {name: os.fsencode(text) for name, text in made.texts().items()}

    @property
    def _has_packages_hook(self) -> bool:
        return self._layout.has_conda_packages or bool(self._layout.local_folders)

    def _packages_hook(self, conda: "CondaTree") -> dict[str, bytes]:
        site = self._layout.site_packages
        if not self._has_packages_hook:
            return {}
        text = render(
            _PACKAGES_HOOK,
            local=str(self._folder / "local" / site) if self._layout.local_folders else None,
            conda=str(conda.site) if conda.site.is_dir() else None,
            libraries=conda.libraries_by_stem(),
            preloaded=conda.preloaded(),
            programs=str(self._folder / "env/bin") if conda.programs else None,
        )
        return {
            f"env/{site}/_gpusetup_packages.py": os.fsencode(text),
            f"env/{site}/_gpusetup_packages.pth": b"import _gpusetup_packages\n",
        }

    def _registration(self) -> dict[Path, str | None]:
        if not self._layout.shared:
            return {}
        mine, everyones = stacks.registries()
        registry = everyones if self._layout.belongs_to_root else mine
        return {registry / stacks.registry_name(self._folder): str(self._folder)}

    def _links(self, found: dict[str, Path]) -> dict[str, Path]:
        if self._layout.python is None:
            return {}
        # conda-forge's Python searches its own lib folder before any other.
        links = {f"python/lib/{name}": path for name, path in found.items()}
        return links | {f"xla/{n}": path for n, path in libraries.xla_tools(self._layout).items()}

    def _scripts(
        self, stack: Stack, links: dict[str, str], found: dict[str, Path]
    ) -> dict[str, bytes]:
        names = libraries.aliases(found) if self._layout.python else {}
        aliases = {f"aliases/{name}": alias_library(name, to) for name, to in names.items()}
        by_name = [*libraries.opened_by_name(found), *(self._folder / name for name in aliases)]
        texts = {}
        for site in self._folder.glob("env/lib/python*/site-packages"):
            place = site.relative_to(self._folder)
            texts[f"{place}/_gpusetup_stack.py"] = self._start_up_hook(stack, links, by_name)
            texts[f"{place}/_gpusetup_stack.pth"] = "import _gpusetup_stack\n"
        # Not links: nvcc finds its files from the path by which it was called.
        for program in cuda_sources(self._layout).toolkit.programs_to_launch():
            texts[f"bin/{program.name}"] = render("launcher.sh", program=program)
        return aliases | {name: os.fsencode(text) for name, text in texts.items()}

    def _start_up_hook(self, stack: Stack, links: dict[str, str], by_name: list[Path]) -> str:
        defaults = {"CUDA_CACHE_MAXSIZE": str(LARGEST_JIT_CACHE)} if self._needs_jit else {}
        if stack.framework and "xla/bin/ptxas" in links and "xla/bin/nvlink" not in links:
            defaults |= KINDS[stack.framework].without_nvlink
        has_xla = any(name.startswith("xla/") for name in links)
        return render(
            _HOOK,
            opened_by_name=list(map(str, by_name)),
            libraries=list(stack.library_files.values()),
            defaults=defaults | dict(self._layout.profile.environment),
            xla=str(self._folder / "xla") if has_xla else None,
            framework=self._layout.profile.framework,
        )

    def details(self) -> list[str]:
        return [f"register it in {folders.tilde(path.parent)}" for path in self._registration()]


def _is_free_for(link: Path, target: Path) -> bool:
    """It may be there already, from a run whose list of files is lost."""
    return not os.path.lexists(link) or files.link_target(link) == str(target)
