"""Writes profiles/tables/history.toml from the package index.

For the frameworks and the packages that ecosystem.toml lists, it holds when each release came out,
which Pythons it has wheels for, and which framework versions it asks for.
"""

import re
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomli_w
from packaging.metadata import parse_email
from packaging.version import InvalidVersion, Version
from pypi_simple import DistributionPackage, NoMetadataError, PyPISimple
from remotezip import RemoteZip

from gpusetup.base.user_toml import read_toml
from gpusetup.catalog.requirement import parse
from gpusetup.model.frameworks import KINDS

TABLES = Path(__file__).parents[1] / "profiles/tables"
FIRST_DAY = "2016-01-01"
HEAD = """\
# Written by scripts/release_history.py from the package index. Each row is a release, its first
# day and, if it is compiled, the first and last Python that it has Linux wheels for.
"""

Releases = dict[Version, list[DistributionPackage]]


def releases_of(name: str) -> Releases:
    found: Releases = defaultdict(list)
    for file in PyPISimple().get_project_page(name).packages:
        try:
            version = Version(file.version or "")
        except InvalidVersion:
            continue
        if file.upload_time and not version.is_prerelease and not file.is_yanked:
            found[version].append(file)
    return dict(sorted(found.items()))


def first_day(files: list[DistributionPackage]) -> str:
    return min(file.upload_time for file in files if file.upload_time).date().isoformat()


def pythons(files: list[DistributionPackage]) -> list[int]:
    """Minor versions. Empty where some wheel serves every Python."""
    names = [file.filename for file in files]
    linux = [name for name in names if re.search(r"linux.*x86_64", name)]
    if any("-abi3-" in name or "-none-" in name for name in linux):
        return []
    return sorted({int(found[1]) for name in linux if (found := re.search(r"-cp3(\d+)-", name))})


def rows(releases: Releases, digits: int) -> str:
    """Of a minor release's patches, the first speaks for all: later ones only add Pythons."""
    firsts = {}
    for version, files in releases.items():
        firsts.setdefault(".".join(map(str, (*version.release, 0)[:digits])), files)
    lines = []
    for release, files in firsts.items():
        minors = pythons(files)
        ends = f" 3.{minors[0]} 3.{minors[-1]}" if minors else ""
        if first_day(files) >= FIRST_DAY:
            lines.append(f"{release} {first_day(files)}{ends}\n")
    return "".join(lines)


def metadata_of(wheel: DistributionPackage) -> bytes:
    try:
        return PyPISimple().get_package_metadata_bytes(wheel, verify=False)
    except NoMetadataError:
        with RemoteZip(wheel.url, support_suffix_range=False) as archive:
            [name] = (name for name in archive.namelist() if re.fullmatch("[^/]+/METADATA", name))
            return archive.read(name)


def framework_bounds(releases: Releases) -> dict[str, str]:
    def bound(files: list[DistributionPackage]) -> str:
        wheels = [f for f in files if re.search(r"(linux.*x86_64|any)\.whl", f.filename)]
        metadata = metadata_of(wheels[0]) if wheels else b""
        asked = filter(None, map(parse, parse_email(metadata)[0].get("requires_dist", ())))
        own = (each for each in asked if each.name in KINDS and "extra" not in str(each.marker))
        return next((re.sub(r"\+\w+", "", str(each.specifier)) for each in own), "")

    with ThreadPoolExecutor(4) as pool:
        bounds = zip(releases, pool.map(bound, releases.values()), strict=True)
    return {str(version): text for version, text in bounds if re.search("[<=]=|<|~=", text)}


def python_days(numpy: Releases) -> dict[str, str]:
    """Hardly anything runs on a new Python before NumPy has wheels for it."""
    by_minor = defaultdict(list)
    for file in (file for files in numpy.values() for file in files):
        for minor in pythons([file]):
            by_minor[minor].append(file)
    return {f"3.{minor}": first_day(by_minor[minor]) for minor in sorted(by_minor) if minor >= 6}


def main() -> int:
    ecosystem = read_toml(TABLES / "ecosystem.toml")
    names = sorted({*KINDS, *ecosystem["dated"], *ecosystem["in_step"]})
    with ThreadPoolExecutor(4) as pool:
        releases = dict(zip(names, pool.map(releases_of, names), strict=True))
    table = {
        "schema": 1,
        "pythons": python_days(releases["numpy"]),
        "releases": {name: rows(releases[name], 3 if name in KINDS else 2) for name in names},
        "asks_for": {name: framework_bounds(releases[name]) for name in ecosystem["in_step"]},
    }
    (TABLES / "history.toml").write_text(HEAD + tomli_w.dumps(table, multiline_strings=True))
    return 0


if __name__ == "__main__":
    sys.exit(main())
