"""The steps that bring nvcc, gcc and ninja, and what a plan says about them."""

import os
import re
import shutil
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.catalog.compiler import Compiler, compiler_of
from gpusetup.install.compiler.home import awkward_characters
from gpusetup.install.conda_step import CondaStep
from gpusetup.install.layout import Layout
from gpusetup.install.part_step import PartStep
from gpusetup.model.lock import NVCC
from gpusetup.records.stacks import CUDA_HOME, NVCC_TOOLKIT
from gpusetup.transaction.step import Stage, Work


def compiler_steps(layout: Layout) -> list[PartStep]:
    if (compiler := compiler_of(layout.profile, layout.recipe.scope)) is None:
        return []
    if compiler.runfile is None:
        return [CompilerStep(layout, compiler)]
    from gpusetup.install.cuda.nvidia.rootless import UserToolkitStep  # slow to import

    return [UserToolkitStep(layout, NVCC_TOOLKIT, compiler.runfile), CompilerStep(layout, compiler)]


def compiler_notes(layout: Layout) -> list[str]:
    profile, notes = layout.profile, []
    if profile.cuda is None or (compiler := compiler_of(profile, layout.recipe.scope)) is None:
        return []
    if compiler.release != profile.cuda.release:
        notes.append(
            f"No nvcc {profile.cuda.release} can be had with a gcc and libraries to match, so the "
            f"stack gets the nearest of the same major version, {compiler.release}."
        )
    if awkward := awkward_characters(layout.folder).replace(" ", ""):
        notes.append(
            f"warning: many builds fail on the {awkward} in {layout.folder}. "
            "Put the stack elsewhere with --prefix."
        )
    return notes


class CompilerStep(CondaStep):
    def __init__(self, layout: Layout, compiler: Compiler) -> None:
        nvcc = f"nvcc {compiler.release}, " if compiler.packages.nvcc else ""
        super().__init__(layout, NVCC, f"{nvcc}gcc {compiler.packages.gcc} and ninja")
        self.stage = Stage.BUILD_LATE

    def details(self) -> list[str]:
        home = folders.tilde(self.layout.folder / CUDA_HOME)
        return [*super().details(), f"CUDA_HOME is {home}, with the stack's headers and libraries"]

    def build(self, work: Work) -> dict[str, str]:
        from gpusetup.fetch import conda_packages

        work.fetcher.unpacked(self.artifacts())
        # rattler places Python packages only in a prefix that has a Python.
        sites = {a: conda_packages.folder_of(a) / "site-packages" for a in self.artifacts()}
        linked = [package for package, site in sites.items() if not site.is_dir()]
        hashes = conda_packages.link(linked, self.folder)
        for site in filter(Path.is_dir, sites.values()):
            shutil.copytree(site, self.folder / site.name, dirs_exist_ok=True)
        for specs in self.folder.glob("lib/gcc/*/*/specs"):
            files.write_atomically(specs, _mended(specs.read_bytes(), self.layout.folder))
            hashes.pop(str(specs.relative_to(self.folder)), None)
        return hashes


def _mended(specs: bytes, stack: Path) -> bytes:
    """conda's gcc has its prefix pasted in unescaped, and writes it into all that it links.

    Programs need that to find their libraries. Modules get them from Python, in any home.
    """

    def escaped(path: Path) -> bytes:
        return re.sub(rb"[^\w/.-]", rb"\\\g<0>", os.fsencode(path))

    prefix, libraries = stack / NVCC, stack / CUDA_HOME / "lib64"
    specs = specs.replace(os.fsencode(prefix), escaped(prefix))
    own = b"-rpath %s/lib" % escaped(prefix)
    return specs.replace(own, b"%%{!shared:-rpath %s %s}" % (escaped(libraries), own))
