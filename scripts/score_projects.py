"""Scores `gpusetup plan --for` on a list of labelled repositories, and can install them too.

Each entry has "framework", and "low" and "high", the first and last release that are right. It
names a "folder" below CLONES, or a "source" and "commit", which are cloned there unless they are.
Where its "right" allows "an offer", a refusal that names another release is right too.
With --install, each stack is installed in a home of its own, the project's modules are imported
in it, and it is removed again. That runs the projects' code.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gpusetup.base.versions import numbers
from gpusetup.model.frameworks import FRAMEWORKS

IMPORT_OWN = Path(__file__).parent / "projects/import_own.py"


def gpusetup(*arguments: object, **options: object) -> subprocess.CompletedProcess:
    command = [sys.executable, "-m", "gpusetup", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def checked_out(label: dict, clones: Path) -> Path:
    folder = clones / (label.get("folder") or label["source"].rstrip("/").rpartition("/")[2])
    if not folder.exists():
        subprocess.run(["git", "clone", "--quiet", "--", label["source"], folder], check=True)
        subprocess.run(["git", "checkout", "--quiet", label["commit"]], cwd=folder, check=True)
    return folder


def mistake(label: dict, plan: dict) -> str | None:
    if "error" in plan:
        if "an offer" in label.get("right", "") and "--profile" in plan["hint"]:
            return None
        return f"{plan['error']} {plan['hint']}"
    if "framework" not in label:
        return None
    title, version = FRAMEWORKS[label["framework"]], plan["versions"]["framework"]
    if not any(step["summary"].startswith(f"Install {title} ") for step in plan["steps"]):
        return f"it is not {title}"
    in_range = numbers(label["low"]) <= numbers(version)[:2] <= numbers(label["high"])
    return None if in_range else f"{version} is not within {label['low']} to {label['high']}"


def install_problem(folder: Path, machine: list[str]) -> str | None:
    with tempfile.TemporaryDirectory(prefix="score-") as home:
        # A build writes into the project's folder.
        copy = shutil.copytree(folder, Path(home, folder.name), symlinks=True)
        kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        options = {"env": kept | {"HOME": home}, "cwd": copy}
        done = gpusetup("install", "--for", ".", "--user", "--yes", "--json", *machine, **options)
        if done.returncode:
            answer = json.loads(done.stdout)
            return f"{answer['error']} {answer['hint']}"
        done = gpusetup("run", "--", "python", IMPORT_OWN, **options)
        return (done.stdout + done.stderr[-500:]) if done.returncode else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--gpu", default="V100")
    parser.add_argument("--driver-version", default="535")
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--at-least", type=float, default=90, metavar="PERCENT")
    arguments = parser.parse_args()
    machine = ["--gpu", arguments.gpu, "--driver-version", arguments.driver_version]
    results = []
    for label in json.loads(arguments.labels.read_text()):
        folder = checked_out(label, arguments.clones)
        if arguments.only and folder.name not in arguments.only:
            continue
        plan = json.loads(gpusetup("plan", "--for", folder, "--json", *machine).stdout)
        problem = mistake(label, plan)
        if arguments.install and not problem:
            problem = install_problem(folder, machine)
        says = "; ".join(each["says"] for each in plan.get("evidence", ()))
        print(f"{'WRONG' if problem else 'right'} {folder.name}: {problem or says}", flush=True)
        results.append(not problem)
    print(f"{sum(results)} of {len(results)} are right.")
    return int(not results or 100 * sum(results) < arguments.at_least * len(results))


if __name__ == "__main__":
    sys.exit(main())
