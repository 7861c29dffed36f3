"""One question to uv's resolver."""

import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement

from gpusetup.base.errors import Failure
from gpusetup.base.versions import numbers, release_of
from gpusetup.catalog import wheel_ties
from gpusetup.catalog.pylock import NEWEST_GLIBC, Resolution, read_pylock
from gpusetup.catalog.requirement import exact_version, names_in, parse
from gpusetup.fetch.index import sources_on
from gpusetup.fetch.uv import run_uv
from gpusetup.model.architectures import X86_64
from gpusetup.model.frameworks import KINDS
from gpusetup.model.profile import Python

_BUILD_NEEDS = ("setuptools", "scikit-build-core", "meson-python", "maturin", *KINDS)


@dataclass(frozen=True)
class WheelQuery:
    python: Python
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    # Constraints that may be given up.
    bounds: tuple[Requirement, ...]
    excluded: tuple[str, ...]
    # Versions to take where nothing speaks against them.
    preferred: dict[str, str]
    before: str | None
    undated: frozenset[str]
    wheels_only: frozenset[str] = frozenset()
    # By package, a later day in place of `before`.
    dates: Mapping[str, str] = field(default_factory=dict)
    # Constraints that hold while nothing pins that package.
    unless_pinned: tuple[Requirement, ...] = ()
    # By name and version, what a source archive needs, so that it is not built to find out.
    known_needs: Mapping[tuple[str, str], list[str]] = field(default_factory=dict)
    # Packages that a setup.py imports without declaring them.
    build_tools: frozenset[str] = frozenset()
    # Else a build fails before it starts, and the archive is read instead.
    may_build: bool = True
    # Whether `preferred` may hold versions from after `before`.
    prefers_later: bool = False
    # Whether an older release of an added package is better than moving one of `preferred`.
    keeps_preferred: bool = True
    # The one machine's that the wheels are for. A lock is for any.
    glibc: str | None = None
    architecture: str = X86_64
    # By package, why its bound was given up.
    given_up: Mapping[str, str] = field(default_factory=dict)

    def asked_of(self, name: str) -> list[Requirement]:
        """What the profile itself says of a package. An override replaces all else."""
        overrides = [each for each in map(parse, self.python.overrides) if each]
        said = (*map(parse, self.requirements), *self.bounds)
        found = [each for each in overrides if each.name == name]
        return found or [each for each in said if each and each.name == name]

    def all_constraints(self) -> Iterator[str]:
        yield from (*self.constraints, *map(str, self.bounds))
        for bound in self.unless_pinned:
            if not any(each.url or exact_version(each) for each in self.asked_of(bound.name)):
                yield str(bound)


def ask_uv(request: WheelQuery) -> Resolution:
    python = release_of(request.python.version)
    index, named = request.python.index, sources_on(request.architecture, request.python.sources)
    tied = {name: url for name, url in named.tied.items() if name not in request.excluded}
    with tempfile.TemporaryDirectory(prefix="gpusetup-") as temporary:
        folder = Path(temporary)
        arguments = _arguments(request, folder)
        arguments += [str(wheel_ties.write_project(tied, folder))] if tied else ["--no-sources"]

        tools = _tools_folder(request, folder)

        def compile_to(output: Path, earlier: str, *more: str) -> Path:
            # uv keeps the versions that it finds in its output file, where it can.
            output.write_text(earlier, "utf-8")
            command = [*arguments, "--output-file", str(output), *more]
            try:
                wanted = "\n".join(request.requirements)
                run_uv(command, index=index, named=named, input=wanted, import_path=tools)
            except Failure as failure:
                raise type(failure)(wheel_ties.plainly(failure.message), failure.hint) from None
            return output

        packages = [{"name": name, "version": v} for name, v in request.preferred.items()]
        earlier = {"lock-version": "1.0", "created-by": "gpusetup", "packages": packages}
        pylock = compile_to(folder / "pylock.toml", tomli_w.dumps(earlier))
        found = read_pylock(pylock, python, request.architecture)
        if unasked := tied.keys() - set(names_in(request.requirements)):
            pins = "\n".join(f"{file.name}=={file.version}" for file in found.files)
            graph = compile_to(folder / "graph.txt", pins, "--annotation-style=line")
            return wheel_ties.without_unneeded(
                found, graph.read_text("utf-8"), unasked, request.requirements
            )
        return found


def _tools_folder(request: WheelQuery, folder: Path) -> Path | None:
    if not request.build_tools:
        return None
    command = ["pip", "install", "--python", sys.executable, "--target", str(folder / "tools")]
    run_uv([*command, "--only-binary=:all:", *sorted(request.build_tools)])
    return folder / "tools"


def _arguments(request: WheelQuery, folder: Path) -> list[str]:
    arguments = ["pip", "compile", "--quiet", "--no-python-downloads", "--python", sys.executable]
    arguments += ["--python-version", release_of(request.python.version)]
    is_older = request.glibc and numbers(request.glibc) < (2, NEWEST_GLIBC)
    glibc = 17 if is_older else NEWEST_GLIBC
    arguments += ["--python-platform", f"{request.architecture}-manylinux_2_{glibc}"]
    # Else a build's own needs, being of that day, would have NumPy compiled for gpusetup's Python.
    never_built = {"numpy"} if request.python.resolve_before else set()
    arguments += [f"--only-binary={name}" for name in sorted(request.wheels_only | never_built)]
    if request.known_needs:
        known = [
            {
                "name": name,
                "version": version,
                "requires-dist": needs,
                "provides-extra": _extras(needs),
            }
            for (name, version), needs in request.known_needs.items()
        ]
        (folder / "uv.toml").write_text(tomli_w.dumps({"dependency-metadata": known}), "utf-8")
        arguments += ["--config-file", str(folder / "uv.toml")]
    if request.before:
        days = {name: f"{day}T00:00:00Z" for name, day in request.dates.items()}
        days |= dict.fromkeys(request.undated, "false")
        arguments += ["--exclude-newer", f"{request.before}T00:00:00Z"]
        arguments += [f"--exclude-newer-package={name}={days[name]}" for name in sorted(days)]
    day = request.python.resolve_before or request.before
    lists = {
        "constraints": request.all_constraints(),
        "excludes": request.excluded,
        "overrides": request.python.overrides,
        # Many an old setup.py imports pkg_resources, which later ones lack.
        "build-constraints": ["setuptools<81"] if day and day < "2026" else [],
    }
    if not request.may_build:  # uv's own switch would pass over source archives in silence
        lists["build-constraints"] = [f"{name}<0" for name in _BUILD_NEEDS]
    for option, lines in lists.items():
        (folder / f"{option}.txt").write_text("\n".join(lines), "utf-8")
        arguments += [f"--{option}", (folder / f"{option}.txt").as_uri()]
    return [*arguments, "-"]


def _extras(needs: list[str]) -> list[str]:
    return sorted(set(re.findall(r"""extra == ["']([\w.-]+)""", " ".join(needs))))
