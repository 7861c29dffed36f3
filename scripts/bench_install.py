"""Times gpusetup against pixi and uv on the same packages, in turns, and prints the ratios.

usage: bench_install.py [--rounds N] [--pixi PATH] [tf23] [busy] [tf] [torch] [link]
`tf` and `torch` are the newest of each, against uv; `link` is the first of them at 25 MB/s.
It needs the network, 20 GB of disk, pixi for `tf23`, and an otherwise idle machine.
"""

import argparse
import json
import math
import os
import re
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from bench import slow_link
from bench.measuring import CORES, Command, busy_machine, disk_use, empty, measure
from uv import find_uv_bin

from gpusetup.catalog import names
from gpusetup.catalog.loading import catalogue_lock, catalogue_profile
from gpusetup.catalog.locks import read_lock

GPUSETUP = Path(sys.executable).with_name("gpusetup")
PARTS = ("tf23", "busy", "tf", "torch", "link")
SLOW_LINK = 25e6
IMPORT_TYPER = [sys.executable, "-c", "import typer"]
IMPORT = ["-c", "import tensorflow"]
DOWNLOAD_ONLY = """
import sys
from gpusetup.catalog.loading import catalogue_lock
from gpusetup.catalog.locks import read_lock
from gpusetup.model.artifact import Artifact
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
lock = read_lock(catalogue_lock(sys.argv[1]))
files = [file for part in ("toolkit", "cudnn", "python", "wheels") for file in lock.files(part)]
Fetcher(Sources()).fetch(map(Artifact.locked, files), unpack=False)
"""

Samples = dict[str, list[float]]


def install(profile: str) -> Command:
    return [GPUSETUP, "install", "--profile", profile, "--user", "--yes"]


def pixi_project(pixi: str, top: Path) -> Path:
    """The same packages, with a ready lock file."""
    project, lock = empty(top / "project"), read_lock(catalogue_lock("tf23"))
    conda = (file for part in ("toolkit", "cudnn", "python") for file in lock.files(part))
    builds = {f.name: re.sub(r"\.(conda|tar\.bz2)$", "", f.file).rsplit("-", 2)[1:] for f in conda}
    lines = ["[workspace]", 'channels = ["conda-forge"]', 'platforms = ["linux-64"]']
    lines += ['conda-pypi-map = { "conda-forge" = "map.json" }', "[dependencies]"]
    lines += [f'"{n}" = {{ version = "=={v}", build = "{b}" }}' for n, (v, b) in builds.items()]
    lines += [
        "[pypi-dependencies]",
        *(f'"{f.name}" = "=={f.version}"' for f in lock.files("wheels")),
    ]
    (project / "pixi.toml").write_text("\n".join(lines))
    (project / "map.json").write_text("{}")
    measure([pixi, "lock", "--manifest-path", project / "pixi.toml"], empty(top / "home"))
    shutil.rmtree(project / ".pixi", ignore_errors=True)
    return project


def tf23_round(pixi: str, project: Path, home: Path, samples: Samples) -> None:
    shutil.copytree(project, empty(home), dirs_exist_ok=True)
    samples["pixi cold"].append(measure([pixi, "run", "--frozen", "python", *IMPORT], home).seconds)
    for _ in range(3):
        shutil.rmtree(home / ".pixi")
        os.sync()
        samples["pixi warm"].append(measure([pixi, "install", "--frozen"], home).seconds)

    download = measure([sys.executable, "-c", DOWNLOAD_ONLY, "tf23"], empty(home))
    cold = measure(install("tf23"), empty(home), watch_memory=True)
    samples["cold"].append(cold.seconds)
    samples["floor"].append(max(cold.cpu / CORES, download.seconds))
    samples["tf23 MB"].append(cold.megabytes)

    stack = home / ".local/share/gpusetup/stacks/tf23"
    for _ in range(3):
        shutil.rmtree(home / ".local")
        without = disk_use(home)
        os.sync()
        seconds = measure(install("tf23"), home).seconds
        log = next(home.glob(".local/state/gpusetup/logs/*")).read_text()
        samples["warm"].append(seconds - float(re.findall(r"proof took ([\d.]+) s", log)[0]))
        samples["new kB"].append(disk_use(home) - without)
        samples["stack kB"].append(disk_use(stack))
    start_up_round(home, samples)


def busy_round(home: Path, samples: Samples) -> None:
    samples["quiet"].append(measure(install("tf23"), empty(home)).seconds)
    empty(home)
    with busy_machine():
        samples["busy"].append(measure(install("tf23"), home).seconds)


def start_up_round(home: Path, samples: Samples) -> None:
    commands: dict[str, Command] = {
        "import typer": IMPORT_TYPER,
        "plan, installed": [GPUSETUP, "plan", "--profile", "tf23"],
        "plan, not installed": [GPUSETUP, "plan", "--profile", "tf24", "--system", "--keep-old"],
        "nothing to do": install("tf23"),
        "run true": [GPUSETUP, "run", "--profile", "tf23", "--", "true"],
    }
    for _ in range(9):
        for name, command in commands.items():
            samples[name].append(measure(command, home).seconds)


def newest_round(family: str, home: Path, samples: Samples) -> None:
    """The two take turns at going first. uv gets its Python for free, and the same versions."""
    profile, base = names.members(family)[-1], home.with_name(f"python-{family}")

    def ours() -> None:
        cold = measure(install(profile), empty(home), watch_memory=True)
        samples[family].append(cold.seconds)
        samples[f"{family} MB"].append(cold.megabytes)
        samples[f"{family} kB"].append(disk_use(home))
        for _ in range(5):
            samples[f"{family}, nothing to do"].append(measure(install(profile), home).seconds)
            samples["import typer"].append(measure(IMPORT_TYPER, home).seconds)
        if not base.exists():
            shutil.move(home / ".local/share/gpusetup/stacks" / profile / "python", base)

    def theirs() -> None:
        uv, framework = find_uv_bin(), catalogue_profile(profile).framework
        assert framework
        pins = (
            f"{f.name}=={f.version}" for f in read_lock(catalogue_lock(profile)).files("wheels")
        )
        (empty(home) / "pins.txt").write_text("\n".join(pins))
        measure([uv, "venv", "--python", base / "bin/python", "env"], home)
        installing = [uv, "pip", "install", "--python", "env", "-r", "pins.txt"]
        steps = (installing, [home / "env/bin/python", "-c", f"import {framework.name}"])
        samples[f"uv {family}"].append(sum(measure(step, home).seconds for step in steps))
        samples[f"uv {family} kB"].append(disk_use(home))

    for contestant in (theirs, ours) if len(samples[family]) % 2 else (ours, theirs):
        contestant()


def slow_link_rounds(profile: str, rounds: int, top: Path, samples: Samples) -> None:
    served = empty(top / "served")
    measure([sys.executable, "-c", DOWNLOAD_ONLY, profile], served)
    files = {path.name: path for path in served.glob(".cache/gpusetup/files/*/*")}
    size = sum(path.stat().st_size for path in files.values())
    with slow_link.serve(files, slow_link.Link(SLOW_LINK)) as url:
        for _ in range(rounds):
            sources = {"PIP_INDEX_URL": url, "CONDA_CHANNEL_ALIAS": url, "no_proxy": "127.0.0.1"}
            cost = measure(install(profile), empty(top / "home"), **sources)
            samples["slow link"].append(cost.seconds)
            samples["its bytes at 25 MB/s"].append(size / SLOW_LINK)
    shutil.rmtree(served)


def report(samples: Samples) -> bool:
    median = {name: statistics.median(values) for name, values in samples.items()}
    median["500 MB"] = 500
    limits = [
        ("cold", "pixi cold", 0.7),
        ("cold", "floor", 1.15),
        ("busy", "quiet", 3.5),
        ("tf", "uv tf", 0.9),
        ("torch", "uv torch", math.inf),
        *((name, f"uv {name}", 1.1) for name in ("tf kB", "torch kB")),
        ("slow link", "its bytes at 25 MB/s", 1.05),
        ("warm", "pixi warm", 3),
        ("new kB", "stack kB", 0.05),
        *((name, "import typer", 5) for name in ("plan, installed", "plan, not installed")),
        ("nothing to do", "import typer", 5),
        *((f"{name}, nothing to do", "import typer", 5) for name in ("tf", "torch")),
        ("run true", "import typer", 2),
        *((name, "500 MB", 1) for name in ("tf23 MB", "tf MB", "torch MB")),
    ]
    met = []
    for ours, theirs, limit in (row for row in limits if row[0] in median):
        ratio = median[ours] / median[theirs]
        met.append(ratio <= limit)
        figures = f"{ours} {median[ours]:.3f} / {theirs} {median[theirs]:.3f}"
        print(f"{figures:<60} = {ratio:5.2f}  limit {limit:<5} {'met' if met[-1] else 'MISSED'}")
    print(json.dumps({name: values for name, values in samples.items() if len(values) < 9}))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pixi", default=shutil.which("pixi"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"{min(unknown)} is none of {', '.join(PARTS)}.")
    if "tf23" in options.parts and not options.pixi:
        parser.error("pixi is not on PATH; conda-forge has it. Name it with --pixi.")
    samples: Samples = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="gpusetup-bench-") as name:
        top = Path(name)
        project = pixi_project(options.pixi, top) if "tf23" in options.parts else None
        for _ in range(options.rounds):
            if project:
                tf23_round(options.pixi, project, top / "home", samples)
            if "busy" in options.parts:
                busy_round(top / "home", samples)
            for family in (part for part in ("tf", "torch") if part in options.parts):
                newest_round(family, top / "home", samples)
        if "link" in options.parts:
            slow_link_rounds(names.members("tf")[-1], options.rounds, top, samples)
    return not report(samples)


if __name__ == "__main__":
    sys.exit(main())
