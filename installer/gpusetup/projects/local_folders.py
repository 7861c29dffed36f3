"""The project's own package, and the others that it keeps in folders.

Their files are read for what they need, so that they can be built last, in the finished stack.
"""

from pathlib import Path

from gpusetup.base.errors import BadInput
from gpusetup.fetch.settings import local_folder
from gpusetup.projects.extras import take_extras
from gpusetup.projects.file_tree import list_files
from gpusetup.projects.lists import PACKAGE_FILES, merge, read_package
from gpusetup.projects.needs import Needs, PackageFolder

MAX_FOLDERS = 200


def read_folders(needs: Needs, root: Path) -> None:
    """Afterwards `needs.folders` has those to build, and `needs.requirements` what they need."""
    done: dict[Path, PackageFolder | None] = {}
    names: set[str | None] = set()
    while waiting := [each for each in _folders(needs) if each.path not in done]:
        if len(done) > MAX_FOLDERS:
            raise BadInput(f"{root} names over {MAX_FOLDERS} folders as packages.")
        path = waiting[0].path
        same = [each for each in waiting if each.path == path]
        done[path] = None
        if not any((path / name).is_file() for name in PACKAGE_FILES):
            needs.notes.append(_not_a_package(path, root))
            continue
        extras = [extra for each in same for extra in each.extras]
        if path == root and needs.is_package:  # its files have been read
            take_extras(needs, extras)
            done[path] = same[0]
            continue
        package = read_package(path, root)
        take_extras(package, extras)
        # An extension's build cannot be asked before its framework is there.
        if path != root and not (package.is_complete or list_files(path).cuda_files):
            needs.locations.append(same[0].location)  # the resolver asks its build
            continue
        package.python, package.extras, package.notes = needs.python, {}, []
        merge(needs, package)
        names.add(package.name)
        done[path] = same[0]
    names |= _named_folders(needs).keys()
    needs.requirements = [each for each in needs.requirements if each.name not in names]
    needs.folders = [folder for folder in done.values() if folder]


def _folders(needs: Needs) -> list[PackageFolder]:
    paths = _named_folders(needs)
    named = (each for each in needs.requirements if each.name in paths)
    return [*needs.folders, *(PackageFolder(paths[r.name], True, tuple(r.extras)) for r in named)]


def _named_folders(needs: Needs) -> dict[str, Path]:
    """By package, where its address is no file's and no server's."""
    addresses = {r.name: r.url for r in (*needs.constraints, *needs.requirements) if r.url}
    local = {name: local_folder(url) for name, url in addresses.items() if url.startswith("file:")}
    return {name: path for name, path in local.items() if path and not path.is_file()}


def _not_a_package(path: Path, root: Path) -> str:
    name = path.relative_to(root) if path.is_relative_to(root) else path
    if path.is_dir() and any(path.iterdir()):
        return f"warning: left out the folder {name}, which has no pyproject.toml or setup.py."
    return (
        f"warning: left out the folder {name}, which is empty or missing. If it is a submodule, "
        "run `git submodule update --init --recursive`, then install again."
    )
