"""Gathers all that a project says about what it needs."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from packaging.requirements import Requirement

from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.base.user_text import read_text
from gpusetup.projects import lists
from gpusetup.projects.extras import take_extras
from gpusetup.projects.families import family_of
from gpusetup.projects.file_tree import FileTree, list_files
from gpusetup.projects.local_folders import read_folders
from gpusetup.projects.locked import apply_lock
from gpusetup.projects.needs import Needs, PackageFolder
from gpusetup.projects.readers.code import SourceCode, read_code
from gpusetup.projects.readers.conda_specs import CUDA_PACKAGES, add_conda_packages
from gpusetup.projects.readers.dockerfile import read_dockerfile
from gpusetup.projects.readers.readme import read_readme

# In a project's own folder. Where several name the framework, the first counts.
FILE_NAMES = (
    "requirements.txt",
    "pyproject.toml",
    "environment.yml",
    "environment.yaml",
    "requirements-gpu.txt",
    "requirements_gpu.txt",
    "setup.py",
    "setup.cfg",
    "pipfile",
    "pylock.toml",
)
# Each with the file that it locks.
_LOCKS = {
    "uv.lock": "pyproject.toml",
    "poetry.lock": "pyproject.toml",
    "pdm.lock": "pyproject.toml",
    "pipfile.lock": "pipfile",
    "pylock.toml": "pylock.toml",
}
_GUIDE = re.compile(
    r"readme(\.(md|rst|txt))?|(docs?/)?(install(ation)?|get(ting)?[-_]started)\.(md|rst|txt)", re.I
)
_OPTIONAL_LIST = re.compile(
    r"requirements[-_./](optional|extras?|demo|train\w*|eval\w*)\.txt", re.I
)
MAX_OF_A_KIND = 6


@dataclass
class Project:
    root: Path
    needs: Needs  # what it lists
    # What it says elsewhere, the weightiest first: in lists that were not taken, guides and images.
    hints: list[Needs] = field(default_factory=list)
    code: SourceCode = field(default_factory=SourceCode)
    cuda_files: list[str] = field(default_factory=list)  # the shallowest first


def read_project(path: Path) -> Needs:
    return read_evidence(path).needs


def read_evidence(path: Path) -> Project:
    """Of a file, only that file and its lock are read."""
    if path.is_dir():
        project = _read_folder(list_files(path))
    else:
        project = Project(path.parent, lists.merged([lists.read_list(path, path.parent)]))
        locks = (file for file in sorted(path.parent.iterdir()) if file != path)
        if lock := next(
            (f for f in locks if _LOCKS.get(f.name.lower()) == path.name.lower()), None
        ):
            apply_lock(project.needs, lists.read_list(lock, path.parent))
    needs = project.needs
    if needs.is_package and not any(each.path == project.root for each in needs.folders):
        needs.folders.insert(0, PackageFolder(project.root))
    take_extras(needs, ())
    read_folders(needs, project.root)
    if not path.is_dir():
        found = ((each.path, list_files(each.path).cuda_files) for each in needs.folders)
        project.cuda_files = [f"{folder.name}/{name}" for folder, names in found for name in names]
    _take_conda_names(needs, path)
    _read_python_file(needs, project.root / ".python-version")
    return project


def _read_folder(tree: FileTree) -> Project:
    root, present = tree.root, {file.lower(): file for file in reversed(tree.files)}
    lock = next((n for n, locked in _LOCKS.items() if n in present and locked in present), None)
    order = sorted(FILE_NAMES, key=lambda name: name != _LOCKS.get(lock or ""))
    unread: list[str] = []
    found = _read_lists(root, [present[name] for name in order if name in present], unread)
    guides = list(_read_guides(tree, unread))
    if not lock and "requirements.txt" not in present:
        found += _further_list(tree, guides, found, unread)
    main = lists.main_list(found)
    rivals = [each for each in found if each is not main and _is_rival(each, main, bool(lock))]
    taken = sorted((each for each in found if each not in rivals), key=lambda e: e is not main)
    needs = lists.merged(taken)
    needs.is_package = any(each.is_package and "/" not in each.file for each in taken)
    nested = [each for each in taken if each.is_package and "/" in each.file]
    needs.folders += [PackageFolder((root / each.file).parent) for each in nested]
    needs.extras.setdefault("optional", []).extend(_on_offer(tree, found))
    if lock:
        apply_lock(needs, lists.read_list(root / present[lock], root))
    if rivals:
        files = listed([each.file for each in rivals])
        needs.notes.insert(0, f"Took the packages of {needs.file}, not those of {files}.")
    if not needs.is_complete:
        needs.notes.append(
            "Some of the project's requirements are known only to its build, which is not run for "
            "a plan. The code's imports stand in for them."
        )
    if not tree.is_whole:
        needs.notes.append("The project has too many files to read them all.")
    needs.notes += [*unread, *_own_builds(tree, needs)]
    return Project(root, needs, [*rivals, *guides], read_code(tree), tree.cuda_files)


def _read_lists(root: Path, files: Sequence[str], unread: list[str]) -> list[Needs]:
    """A mistake in one stops the plan, unless an earlier one has named the framework."""
    found: list[Needs] = []
    for file in files:
        try:
            found.append(lists.read_list(root / file, root))
        except BadInput as error:
            if not any(family_of(each.name) for needs in found for each in needs.requirements):
                raise
            unread.append(f"warning: passed over {file}: {error.message}")
    return found


def _is_rival(other: Needs, main: Needs | None, is_locked: bool) -> bool:
    """Whether it is another way to set the project up, and not a part of the main one."""
    if main is None or not lists.has_packages(other) or other.file.lower() in lists.PACKAGE_FILES:
        return False
    return is_locked or lists.is_conda_list(other) or other.file.lower().endswith("gpu.txt")


def _read_guides(tree: FileTree, unread: list[str]) -> Iterator[Needs]:
    guides = sorted(filter(_GUIDE.fullmatch, tree.files), key=lambda f: "readme" not in f.lower())
    images = [f for f in tree.files if "dockerfile" in f.lower().rpartition("/")[2]]
    images = [f for f in images if f.count("/") < 3 and not lists.is_aside(f)]
    images.sort(key=lambda file: (file.count("/"), not re.search("(?i)gpu|cuda", file), len(file)))
    for reader, files in ((read_readme, guides), (read_dockerfile, images[:1])):
        for file in files[:MAX_OF_A_KIND]:
            try:
                reader(tree.root / file, needs := Needs(file=file))
            except BadInput as error:
                unread.append(f"Passed over {file}: {error.message}")
            else:
                yield needs


def _further_list(
    tree: FileTree, guides: Sequence[Needs], found: Sequence[Needs], unread: list[str]
) -> list[Needs]:
    """The one that a guide says to install; or, where nothing is listed yet, the likeliest."""
    known = {each.file for each in found}
    mentioned = (file.removeprefix("./") for guide in guides for file in guide.mentions)
    files = [file for file in mentioned if file in tree.files and not lists.is_aside(file)][:1]
    if not any(map(lists.has_packages, found)):
        files += lists.other_lists(tree)
    read = []
    for file in [file for file in dict.fromkeys(files) if file not in known][:MAX_OF_A_KIND]:
        try:
            read.append(lists.read_list(tree.root / file, tree.root))
        except BadInput as error:
            # Any configuration may be called env.yaml.
            if "has no list of dependencies" not in error.message:
                unread.append(f"warning: passed over {file}: {error.message}")
    return [main] if (main := lists.main_list(read)) else []


def _on_offer(tree: FileTree, read: Sequence[Needs]) -> Iterator[Requirement]:
    """Lists such as requirements-optional.txt are taken like extras."""
    files = (f for f in tree.files if _OPTIONAL_LIST.fullmatch(f))
    for file in islice((f for f in files if f not in {each.file for each in read}), MAX_OF_A_KIND):
        with suppress(BadInput):
            needs = lists.read_list(tree.root / file, tree.root)
            # Without their own index, its names might be a stranger's.
            yield from () if needs.source_options else needs.requirements


def _own_builds(tree: FileTree, needs: Needs) -> Iterator[str]:
    """Extensions with a setup.py of their own, which a guide has people build by hand."""
    folders = {file.rpartition("/")[0] for file in tree.files if file.endswith((".pyx", ".cu"))}
    scripts = (f for f in tree.files if f.endswith("/setup.py") and not lists.is_aside(f))
    built = {each.path for each in needs.folders}
    left = [
        script
        for script in scripts
        if (tree.root / script).parent not in built
        if any(f"{folder}/".startswith(script.removesuffix("setup.py")) for folder in folders)
    ]
    if left:
        command = shlex.join(["gpusetup", "add", f"./{left[0].removesuffix('/setup.py')}"])
        yield f"Not built, as no list names it: {listed(left)}. In the project: {command}"


def _take_conda_names(needs: Needs, path: Path) -> None:
    """People write these into pip's lists too."""
    foreign = [each for each in needs.requirements if each.name in ("python", *CUDA_PACKAGES[:1])]
    needs.requirements = [each for each in needs.requirements if each not in foreign]
    if foreign:
        add_conda_packages([f"{each.name}{each.specifier}" for each in foreign], path, needs)


def _read_python_file(needs: Needs, file: Path) -> None:
    if file.is_file() and (version := re.match(r"\s*(3\.\d\d?)\b", read_text(file))):
        needs.set_python(version[1], file)
        needs.origins["python"] = file.name
