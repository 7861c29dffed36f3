"""Installs wheels and source archives into a virtual environment."""

import csv
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpusetup.base import files, folders, log
from gpusetup.base.errors import Failure, Unreachable
from gpusetup.fetch import cache, direct_url, unpacked_wheels
from gpusetup.fetch.sources import Sources
from gpusetup.fetch.unpacked_wheels import hex_of
from gpusetup.fetch.uv import run_uv
from gpusetup.model.artifact import Artifact


class Environment:
    """A virtual environment that gets packages from the cache."""

    def __init__(
        self,
        folder: Path,
        online: bool,
        sources: Sources | None = None,
        locked: Sequence[Artifact] = (),
        headers: Path | None = None,
        day: str | None = None,
        prefix: Path | None = None,
    ) -> None:
        """Source archives are built with the prefix `headers`, and with the tools of `day`.

        With `prefix`, the files go there, ready to be moved into the environment.
        """
        self._home, self._headers, self._day = folder, headers, day
        self._folder, self._online = prefix or folder, online
        self._sources, self._locked = sources or Sources(), locked
        same_disk = folder.stat().st_dev == folders.cache().stat().st_dev
        self._install = ["pip", "install", "--python", str(folder / "bin/python")]
        self._command = [*self._install, "--no-deps", *(["--prefix", str(prefix)] * bool(prefix))]
        self._command.append(f"--link-mode={'hardlink' if same_disk else 'copy'}")

    def link(self, wheels: list[Artifact]) -> None:
        if built := [wheel for wheel in wheels if wheel.name.endswith(".whl")]:
            self._link_unpacked(built)
        if sources := [str(cache.path_of(each)) for each in wheels if each not in built]:
            with _compiling_against(self._headers):
                try:
                    run_uv([*self._command, "--no-build-isolation", *sources], online=False)
                except Failure:  # one that needs other tools must not take the rest along
                    for source in sources:
                        self._build([*self._command, source])
            _forget_the_cache(self._folder)

    def _link_unpacked(self, wheels: list[Artifact]) -> None:
        from gpusetup.fetch.wheel_draft import unpack
        from gpusetup.fetch.wheel_links import SplitWheel

        for wheel in wheels:
            if not unpacked_wheels.folder_of(wheel).is_dir():
                unpack(wheel)
        split = {wheel.place: SplitWheel(wheel) for wheel in wheels}
        with tempfile.TemporaryDirectory(dir=folders.cache(), prefix="unpack-") as scratch:
            rests = [str(each.write_rest(Path(scratch))) for each in split.values()]
            run_uv([*self._without_cache(self._folder), *rests], online=False)
        _forget_the_cache(self._folder)
        installed = distributions(self._folder)
        for project, each in split.items():
            each.link_beside(installed[project])

    def _without_cache(self, prefix: Path) -> list[str]:
        elsewhere = ["--prefix", str(prefix)] if prefix != self._home else []
        return [*self._install, "--no-deps", "--no-cache", "--link-mode=copy", *elsewhere]

    def install_unlocked(self, requirements: Sequence[str]) -> None:
        run = self._run_online if self._online else partial(run_uv, online=False)
        for requirement in requirements:
            try:  # a setup.py may import the stack's NumPy or framework
                run([*self._command, "--no-build-isolation", "-r", "-"], input=requirement)
            except Unreachable:
                raise
            except Failure:
                isolated = self._build_isolated if self._online else run
                isolated([*self._command, "-r", "-"], input=requirement)

    def install_beside(self, wheel: Path, prefix: Path) -> None:
        """For this environment's Python, but into another tree."""
        run_uv([*self._without_cache(prefix), str(wheel)], online=False)
        _forget_the_cache(prefix)

    def install_built(self, wheel: Path) -> None:
        self.install_beside(wheel, self._folder)

    def install_tools(self, requirements: Sequence[str], target: Path) -> None:
        """With their dependencies, into a folder for PYTHONPATH."""
        run = self._run_online if self._online else partial(run_uv, online=False)
        run([*self._install, "--target", str(target), "-r", "-"], input="\n".join(requirements))

    def check(self, wheels: list[Artifact]) -> dict[str, str]:
        """Repairs what came damaged from uv's cache. Returns each file's SHA-256, by its path."""
        installed = distributions(self._folder)
        hashes: dict[str, str] = {}
        for wheel in wheels:
            listed = recorded_files(installed[wheel.place], self._folder)
            if not wheel.name.endswith(".whl"):
                self._rebuild_if_changed(wheel, listed)
            for name, digest in listed.items():
                # Where two wheels bring one path, only the file itself can tell which came last.
                sha256 = hex_of(digest)
                hashes[name] = sha256 if hashes.get(name, sha256) == sha256 else ""
        return hashes

    def _rebuild_if_changed(self, archive: Artifact, listed: dict[str, str]) -> None:
        sealed_at = cache.sealed_at(archive)
        if sealed_at and not _are_intact(self._folder, listed, sealed_at):
            log.say(f"The cache's copy of {archive.place} was changed, and is built again.")
            run_uv(["cache", "clean", archive.place], online=False)
            self._build([*self._command, "--reinstall", str(cache.path_of(archive))])
            _forget_the_cache(self._folder)
        cache.seal(archive)

    def _build(self, command: list[str]) -> None:
        """Of the command's last word: with the stack's setuptools, else with the index's tools."""
        try:
            run_uv([*command, "--no-build-isolation"], online=False)
        except Failure as failure:
            from gpusetup.fetch import loose_metadata as loose

            if loose.is_refused_metadata(failure):
                with tempfile.TemporaryDirectory(dir=folders.cache(), prefix="unpack-") as scratch:
                    archive, python = Path(command[-1]), self._folder / "bin/python"
                    wheel = loose.wheel_without_loose_requirements(archive, python, Path(scratch))
                    run_uv([*command[:-1], str(wheel)], online=False)
            elif self._online:
                self._build_isolated(command)
            else:
                raise

    def _build_isolated(self, command: list[str], input: str | None = None) -> None:
        """Today's Cython and setuptools reject many an old archive."""
        if self._day:
            with suppress(Failure):
                self._run_online([*command, f"--exclude-newer={self._day}T00:00:00Z"], input)
                return
        self._run_online(command, input)

    def _run_online(self, command: list[str], input: str | None = None) -> str:
        """What a build needs comes from the profile's sources, as its packages do."""
        first, named = self._sources.first_index, self._sources.usable()
        if first or named.addresses:
            from gpusetup.fetch.listings import Listings

            Listings(first, named).read(
                ["setuptools", *(f.name for f in self._sources.private[:1])]
            )
        if named.replaces_default:  # they may lack even setuptools
            cached = (
                cache.path_of(wheel).parent.as_uri() for wheel in filter(cache.has, self._locked)
            )
            named = replace(named, find_links=(*named.find_links, *cached))
        return run_uv(command, index=first, named=named, input=input)


def _forget_the_cache(environment: Path) -> None:
    """`pip freeze` would print that path, which means nothing elsewhere, in place of a version."""
    for info in distributions(environment).values():
        if direct_url.names_the_cache(info):
            direct_url.write(info, None)


@contextmanager
def _compiling_against(prefix: Path | None) -> Iterator[None]:
    """uv hands our own variables on to the compiler."""
    places = {"CPATH": prefix / "include", "LIBRARY_PATH": prefix / "lib"} if prefix else {}
    before = {name: os.environ[name] for name in places if name in os.environ}
    for name, place in places.items():
        os.environ[name] = ":".join(filter(None, [str(place), before.get(name)]))
    try:
        yield
    finally:
        for name in places:
            del os.environ[name]
        os.environ.update(before)


def distributions(environment: Path) -> dict[str, Path]:
    """The .dist-info folders of an environment, by normalised project name."""
    found = environment.glob("lib/python*/site-packages/*.dist-info")
    return {project_of(folder.name): folder for folder in found}


def project_of(dist_info: str) -> str:
    return re.sub(r"[-_.]+", "-", dist_info.removesuffix(".dist-info").rpartition("-")[0]).lower()


def recorded_files(dist_info: Path, environment: Path) -> dict[str, str]:
    """A distribution's files by their path in the environment, with their digests as recorded."""
    site = str(dist_info.parent.relative_to(environment))
    try:
        lines = (dist_info / "RECORD").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return {}
    rows = (row for row in csv.reader(lines) if len(row) == 3)
    return {
        os.path.normpath(f"{site}/{name}") if "./" in name else f"{site}/{name}": digest
        for name, digest, _ in rows
    }


def _are_intact(top: Path, listed: dict[str, str], sealed_at: float) -> bool:
    prefix = f"{top}/"
    return not any(_changed(prefix + name, digest, sealed_at) for name, digest in listed.items())


def _changed(path: str, digest: str, sealed_at: float) -> bool:
    try:
        is_newer = os.stat(path).st_mtime > sealed_at
        return is_newer and hex_of(digest) not in ("", files.sha256_of(path))
    except OSError:
        return not path.endswith(".pyc")
