"""The project's own package, and the others that it keeps in folders.

Their files are read for what they need, so that they can be built last, in the finished stack.
"""

from pathlib import Path
from urllib.parse import unquote, urlsplit

from gpusetup.base.errors import BadInput
from gpusetup.projects.extras import take_extras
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
        if path != root and not package.is_complete:
            needs.locations.append(same[0].location)  # the resolver asks its build
            continue
        package.python, package.extras, package.notes = needs.python, {}, []
        merge(needs, package)
        names.add(package.name)
        done[path] = same[0]
    kept = (each for each in needs.requirements if each.name not in names)
    needs.requirements = [each for each in kept if _folder_of(each.name, needs) not in done]
    needs.folders = [folder for folder in done.values() if folder]


def _folders(needs: Needs) -> list[PackageFolder]:
    addressed = {each.name for each in (*needs.requirements, *needs.constraints) if each.url}
    named = (each for each in needs.requirements if each.name in addressed)
    found = ((_folder_of(each.name, needs), tuple(each.extras)) for each in named)
    return [*needs.folders, *(PackageFolder(path, True, extras) for path, extras in found if path)]


def _folder_of(name: str, needs: Needs) -> Path | None:
    same = (each for each in (*needs.requirements, *needs.constraints) if each.name == name)
    address = urlsplit(next((each.url for each in same if each.url), ""))
    path = Path(unquote(address.path))
    return path if address.scheme == "file" and not path.is_file() else None


def _not_a_package(path: Path, root: Path) -> str:
    name = path.relative_to(root) if path.is_relative_to(root) else path
    if path.is_dir() and any(path.iterdir()):
        return f"warning: left out the folder {name}, which has no pyproject.toml or setup.py."
    return (
        f"warning: left out the folder {name}, which is empty or missing. If it is a submodule, "
        "run `git submodule update --init --recursive`, then install again."
    )
