"""One question to uv's resolver."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement

from gpusetup.base.versions import release_of
from gpusetup.catalog.pylock import NEWEST_GLIBC, Resolution, read_pylock
from gpusetup.fetch.uv import run_uv
from gpusetup.model.profile import Python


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


def ask_uv(request: WheelQuery) -> Resolution:
    python = release_of(request.python.version)
    arguments = ["pip", "compile", "-", "--quiet", "--no-python-downloads", "--no-sources"]
    arguments += ["--python", sys.executable, "--python-version", python]
    arguments += ["--python-platform", f"x86_64-manylinux_2_{NEWEST_GLIBC}"]
    arguments += [f"--only-binary={name}" for name in sorted(request.wheels_only)]
    if request.before:
        arguments += ["--exclude-newer", f"{request.before}T00:00:00Z"]
        arguments += [f"--exclude-newer-package={name}=false" for name in sorted(request.undated)]
    lists = {
        "constraints": (*request.constraints, *map(str, request.bounds)),
        "excludes": request.excluded,
    }
    with tempfile.TemporaryDirectory(prefix="gpusetup-") as temporary:
        folder = Path(temporary)
        for option, lines in lists.items():
            (folder / f"{option}.txt").write_text("\n".join(lines), "utf-8")
            arguments += [f"--{option}", (folder / f"{option}.txt").as_uri()]
        # uv keeps the versions that it finds in its output file, where it can.
        output = folder / "pylock.toml"
        packages = [{"name": name, "version": v} for name, v in request.preferred.items()]
        earlier = {"lock-version": "1.0", "created-by": "gpusetup", "packages": packages}
        output.write_text(tomli_w.dumps(earlier), "utf-8")
        arguments += ["--output-file", str(output)]
        index, named = request.python.index, request.python.sources
        run_uv(arguments, index=index, named=named, input="\n".join(request.requirements))
        return read_pylock(output, python)
