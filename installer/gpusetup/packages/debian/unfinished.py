"""Changes packages beside others that are not fully installed, as a driver whose build failed.

Whatever apt is asked, it goes on to configure those, and fails with them. dpkg does only what it
is told.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpusetup.base import files, log
from gpusetup.base.programs import last_lines, run_program
from gpusetup.base.units import listed
from gpusetup.packages.debian import apt, dpkg, tools
from gpusetup.packages.package import Package, spellings
from gpusetup.packages.roles import role_of

_LOADER = "libc-bin"  # its trigger is ldconfig, without which a new library is not found
_TRIGGER_ROUNDS = 10  # ends a cycle, which dpkg sees only within one of its runs


def run_dpkg(*arguments: str | Path, check: bool = True) -> tools.Result:
    """Followed by the triggers that it sets off. Their failure is not this change's."""
    spared = _spared_triggers()
    result = tools.run_dpkg("--no-triggers", *arguments, check=check)
    _run_triggers(spared)
    return result


def finish_triggers() -> None:
    """Those that an interrupted run left."""
    _run_triggers(_spared_triggers())


def purge(packages: Sequence[Package]) -> None:
    # apt would drop these marks. Left alone, they would pass to a later install by hand.
    tools.mark("manual", [p.id for p in apt.automatic(packages) if p.present])
    ids = [package.id for package in packages]
    run_dpkg("--force-hold", "--force-remove-reinstreq", "--purge", *ids)


def install(debs: Sequence[Path], check: bool = True) -> tools.Result:
    """A dependency that is there will do, configured or not."""
    ours = {_id_of(deb) for deb in debs}
    others = [package.id for package in dpkg.unfinished_packages() if package.id not in ours]
    return run_dpkg(*(f"--ignore-depends={id}" for id in others), "--install", *debs, check=check)


def put_back(states: Mapping[Path, str]) -> tools.Result:
    """Takes each deb as far as it had come, so that a script that failed is not run again."""
    results = []
    if broken := [deb for deb, state in states.items() if state in dpkg.UNCONFIGURED]:
        results.append(run_dpkg("--unpack", *broken, check=False))
        failed = [_id_of(deb) for deb in broken if states[deb] == "half-configured"]
        for package in dpkg.installed_packages(*failed) if failed else ():
            _half_configure(package)
    if sound := [deb for deb in states if deb not in broken]:
        results.append(install(sound, check=False))
    return max(results, key=lambda result: result.returncode)


def download(names: Sequence[str], folder: Path) -> list[Path]:
    """All but the unfinished, which a new version would configure."""
    folder.mkdir()
    spared = spellings(dpkg.unfinished_packages())
    if wanted := [name for name in names if name not in spared]:
        command = ["apt-get", "download", "--option=APT::Sandbox::User=root", *wanted]
        run_program(command, folder=folder)
    return sorted(folder.glob("*.deb"))


def install_dependencies(debs: Sequence[Path]) -> None:
    there = {package.id for package in dpkg.installed_packages() if package.present}
    waiting = {_id_of(deb): deb for deb in debs}
    new = waiting.keys() - there
    # Each round meets more Pre-Depends.
    while waiting and install(list(waiting.values()), check=False).returncode != 0:
        done = [p.id for p in dpkg.installed_packages(*waiting) if p.state == "installed"]
        if not done:
            break
        waiting = {id: deb for id, deb in waiting.items() if id not in done}
    tools.mark("auto", [p.id for p in dpkg.installed_packages() if p.id in new and p.present])


def _half_configure(package: Package) -> None:
    """Only a failing postinst leads to that state, so one that does nothing stands in once."""
    scripts = [path for path in dpkg.control_files_of(package.id) if path.suffix == ".postinst"]
    if package.state != "unpacked" or not scripts:
        return
    script, real = scripts[0], scripts[0].with_suffix(".postinst-real")
    if not real.exists():
        os.link(script, real)
    # It puts the real one back itself, which then happens after a crash too.
    stand_in = f"#!/bin/sh\n{shlex.join(['mv', '-f', str(real), str(script)])}\nexit 1\n"
    files.write_atomically(script, stand_in.encode(), 0o755)
    run_dpkg("--force-depends", "--force-hold", "--configure", package.id, check=False)
    if real.exists():
        real.replace(script)


def _id_of(deb: Path) -> str:
    return run_program(
        ["dpkg-deb", "--show", "--showformat=${Package}:${Architecture}", deb]
    ).stdout


def _spared_triggers() -> set[str]:
    """Where a driver is unfinished, what is pending may be the rest of its installation."""
    packages = dpkg.unfinished_packages()
    if not any((role := role_of(package)) and role.kind == "driver" for package in packages):
        return set()
    return {package.id for package in packages if package.name != _LOADER}


def _run_triggers(spared: set[str]) -> None:
    """In rounds, because a trigger can set off one that has run already."""
    failures: dict[str, str] = {}
    for _ in range(_TRIGGER_ROUNDS):
        if not (due := _due(spared)):
            break
        result = tools.run_dpkg("--no-triggers", "--triggers-only", *due, check=False)
        if result.returncode != 0:
            failures[listed(due)] = last_lines(result, 4)
    else:
        if due := _due(spared):
            log.say(f"warning: a trigger of {listed(due)} is still pending.")
    for packages, output in failures.items():
        log.say(f"warning: a trigger of {packages} failed:\n{output}")


def _due(spared: set[str]) -> list[str]:
    return [id for id in dpkg.with_pending_triggers() if id not in spared]
