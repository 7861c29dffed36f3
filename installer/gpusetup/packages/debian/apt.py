"""What apt knows and what it would do. Nothing here needs root or changes anything."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from tempfile import NamedTemporaryFile
from urllib.parse import unquote

from gpusetup.host.system import read_text
from gpusetup.packages.debian import dpkg
from gpusetup.packages.manager import Simulation
from gpusetup.packages.package import Package

# Whatever the machine's own settings say, apt is to do what was asked and no more.
EXACTLY = (
    *("-o", "APT::Get::AutomaticRemove=false", "-o", "APT::Get::Fix-Broken=false"),
    *("-o", "APT::Get::HideAutoRemove=false", "-o", "APT::Get::Show-Versions=false"),
    *("-o", "APT::Install-Recommends=false", "-o", "APT::Install-Suggests=false"),
)
_UNFINISHED = re.compile(r"(?m)^Status: (\S+) \S+ (?:half-\S+|unpacked|triggers-\S+)$")
_DEPENDS = re.compile(r"(?m)^((?:Pre-)?Depends: )(.*)$")
_ORPHANS = re.compile(r"no longer required:\n((?:  .*\n)+)")


def simulate(*arguments: str) -> Simulation:
    result = _ask("apt-get", "--simulate", *EXACTLY, "--allow-change-held-packages", *arguments)
    said = result.stdout
    unmet = "".join(re.findall(r"(?m)^ .*(?:Depends|Conflicts|Breaks): .*\n", said))
    installs = re.findall(r"(?m)^Inst (\S+) (\[)?", said)
    orphans = _ORPHANS.search(said)
    return Simulation(
        problem=f"{unmet}{result.stderr}".rstrip() or "apt failed" if result.returncode else "",
        removed=list(dict.fromkeys(re.findall(r"(?m)^(?:Remv|Purg) (\S+)", said))),
        added=[name for name, had_version in installs if not had_version],
        upgraded=[name for name, had_version in installs if had_version],
        orphans=orphans[1].split() if orphans else [],
    )


def simulate_for_dpkg(*arguments: str) -> Simulation:
    """For a change that dpkg will make, which unfinished packages do not hinder as they do apt."""
    if not (dpkg.was_interrupted() or dpkg.unfinished_packages()):
        return simulate(*arguments)
    with NamedTemporaryFile("wb", prefix="gpusetup-status-") as status:
        status.write(os.fsencode(_status_if_finished()))
        status.flush()
        return simulate(f"--option=Dir::State::status={status.name}", *arguments)


def _status_if_finished() -> str:
    """With what an interrupted dpkg has only in its journal, which apt does not read."""
    packages = dpkg.installed_packages()
    offered = {name for package in packages if package.present for name in package.offers}

    def is_there(choices: str) -> bool:
        return any(name in offered for name in re.findall(r"(?:^|\|)\s*([^\s(:|]+)", choices))

    def finished(entry: str) -> str:
        entry, changed = _UNFINISHED.subn(r"Status: \1 ok installed", entry)
        if not changed:
            return entry
        # What it still waits for is no reason to keep or to remove anything else.
        return _DEPENDS.sub(lambda f: f[1] + ",".join(filter(is_there, f[2].split(","))), entry)

    entries = dpkg.status_of(*(package.id for package in packages)).split("\n\n")
    return "\n\n".join(map(finished, entries))


def automatic(packages: Iterable[Package]) -> list[Package]:
    """Those that are marked as installed only for another's sake."""
    from debian.deb822 import Deb822  # slow to import

    marked = set()
    for fields in Deb822.iter_paragraphs(read_text("/var/lib/apt/extended_states")):
        if fields.get("Auto-Installed") == "1":
            marked |= {f"{fields['Package']}:{kind}" for kind in (fields["Architecture"], "all")}
    return [package for package in packages if package.id in marked]


def offered_versions(ids: Sequence[str]) -> set[tuple[str, str]]:
    """Each name and version of these packages that apt's lists hold."""
    offered = _ask("apt-cache", "madison", *ids).stdout if ids else ""
    return set(re.findall(r"(?m)^ *([^\s:]+)\S* \| +(\S+) \|.*Packages$", offered))


def addresses(packages: Sequence[Package]) -> dict[str, str]:
    """By id, where apt would fetch these very versions. Those that it cannot are left out."""
    known = offered_versions([package.id for package in packages])
    wanted = {
        (p.name, p.version, p.architecture): p for p in packages if (p.name, p.version) in known
    }
    if not wanted:
        return {}
    pinned = (f"{package.id}={package.version}" for package in wanted.values())
    listed = _ask("apt-get", "download", "--print-uris", *pinned).stdout
    found = {}
    for address, file in re.findall(r"(?m)^'(\S+)' (\S+)\.deb ", listed):
        name, version, architecture = unquote(file).split("_")
        if package := wanted.get((name, version, architecture)):
            found[package.id] = address
    return found


def candidates(*patterns: str) -> dict[str, str]:
    """The version that apt would install, for each package whose whole name fits a pattern."""
    said = _ask("apt-cache", "policy", *(f"^{pattern}$" for pattern in patterns)).stdout
    found = re.findall(r"(?m)^([^\s:]+):\n  Installed: .*\n  Candidate: ([^\s(]\S*)", said)
    return dict(found)


def _ask(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    # As root, apt would refresh its caches and its planner's log even for a question.
    unwritten = ["Dir::Cache::pkgcache", "Dir::Cache::srcpkgcache"] if os.geteuid() == 0 else []
    options = [f"--option={name}=" for name in (*unwritten, "Dir::Log::Planner")]
    return subprocess.run(
        [program, *options, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd="/",
        env={**os.environ, "LC_ALL": "C"},
    )
