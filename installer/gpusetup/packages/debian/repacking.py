"""Makes a deb again from an installed package, with dpkg's own tools."""

import os
import shutil
import stat
from pathlib import Path

from gpusetup.base.programs import run_program
from gpusetup.packages.debian import dpkg
from gpusetup.packages.package import Package

_OF_THIS_MACHINE = ("Status", "Conffiles", "Config-Version", "Triggers-Pending", "Triggers-Awaited")
_NEW = ".dpkg-new"  # a configuration file has this ending until its package is configured
_RELATIONS = ("Depends", "Pre-Depends", "Conflicts", "Breaks", "Replaces", "Provides")


def lay_out(package: Package, tree: Path) -> None:
    """Makes hard links to the package's files under `tree`, which takes no time and no room."""
    places, conffiles = dpkg.places_of(package.id), dpkg.conffiles_of(package.id)
    # On disk one of these may be a link, as /lib is.
    parents = {os.path.dirname(path) for path in places}
    tree.mkdir()
    for path, place in places.items():
        target = Path(f"{tree}{path}")
        if path in conffiles and package.state == "unpacked" and os.path.isfile(place + _NEW):
            place += _NEW
        if not os.path.lexists(place):
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        if os.path.isdir(place) and (path in parents or not os.path.islink(place)):
            target.mkdir(exist_ok=True)
            _copy_access(os.stat(place), target)
        elif path in conffiles or not _linked(place, target):
            copy_file(place, target)
    _write_control(package, tree, [path for path in conffiles if os.path.lexists(f"{tree}{path}")])


def build(tree: Path, deb: Path) -> None:
    """Uncompressed: compressing gigabytes would take minutes."""
    draft = deb.with_suffix(".part")
    command = ["dpkg-deb", "--nocheck", "-Znone", "--build", str(tree), str(draft)]
    run_program(command, environment={**os.environ, "TMPDIR": str(deb.parent)})
    run_program(["sync", draft])
    draft.rename(deb)


def copy_file(source: str | Path, target: Path) -> None:
    shutil.copy2(source, target, follow_symlinks=False)
    _copy_access(os.lstat(source), target)


def _linked(source: str, target: Path) -> bool:
    # dpkg strips a set-id file of its mode before it removes it, and so would strip ours.
    if os.lstat(source).st_mode & (stat.S_ISUID | stat.S_ISGID):
        return False
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        return False
    return True


def _copy_access(facts: os.stat_result, target: Path) -> None:
    os.lchown(target, facts.st_uid, facts.st_gid)
    if not target.is_symlink():
        target.chmod(stat.S_IMODE(facts.st_mode))


def _write_control(package: Package, tree: Path, conffiles: list[str]) -> None:
    from debian.deb822 import Deb822  # slow to import

    folder = tree / "DEBIAN"
    folder.mkdir()
    # What is left of a removed package is installed only to be removed again.
    dropped = _OF_THIS_MACHINE if package.present else (*_OF_THIS_MACHINE, *_RELATIONS)
    control = Deb822(dpkg.status_of(package.id))
    for name in dropped:
        control.pop(name, None)
    (folder / "control").write_bytes(os.fsencode(control.dump()))
    for file in dpkg.control_files_of(package.id):
        shutil.copy(file, folder / file.suffix[1:])
    if conffiles:
        (folder / "conffiles").write_bytes(os.fsencode("".join(f"{p}\n" for p in conffiles)))
