"""Which of a project's files list its packages, and how several lists become one."""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from gpusetup.projects.families import family_of, is_framework
from gpusetup.projects.file_tree import FileTree, is_peripheral
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.environment_yml import read_environment
from gpusetup.projects.readers.lock_files import LOCK_NAME, read_lock_file
from gpusetup.projects.readers.pipfile import read_pipfile
from gpusetup.projects.readers.pyproject_toml import read_pyproject
from gpusetup.projects.readers.requirements_txt import read_requirements
from gpusetup.projects.readers.setup_cfg import read_setup_cfg
from gpusetup.projects.readers.setup_py import read_setup_py

Reader = Callable[[Path, Needs], None]

PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_BY_NAME: dict[str, Reader] = {"setup.cfg": read_setup_cfg, "pipfile": read_pipfile}
_BY_SUFFIX: dict[str, Reader] = {
    ".toml": read_pyproject,
    ".yml": read_environment,
    ".yaml": read_environment,
    ".py": read_setup_py,
}
_LIST_NAME = re.compile(
    r"(^|/)([^/]*(requirement|reqs)[^/]*\.(txt|in)|requirements?/[^/]+\.txt"
    r"|([^/]*[-_.])?(environment|env|conda)([-_.][^/]*)?\.ya?ml|pyproject\.toml|setup\.py|pipfile)$",
    re.I,
)
# For another machine, or for another job than running the project.
_ASIDE = re.compile(
    r"(^|[-_./])(dev|develop|tests?|docs?|lint|ci|optional|extras?|cpu|tpu|rocm|amd|xpu|npu|hpu"
    r"|mac|macos|osx|m1|mps|win|windows|arm|arm64|aarch64|jetson|configs?|conf)([-_./]|$)",
    re.I,
)
_DEEPEST = 3


def read_list(path: Path, root: Path) -> Needs:
    name = path.name.lower()
    reader = _BY_NAME.get(name) or _BY_SUFFIX.get(path.suffix.lower(), read_requirements)
    needs = Needs(file=str(path.relative_to(root)) if path.is_relative_to(root) else str(path))
    (read_lock_file if LOCK_NAME.fullmatch(name) else reader)(path, needs)
    return needs


def read_package(folder: Path, root: Path) -> Needs:
    """What a folder says of itself as a package, in up to three files."""
    files = (folder / name for name in PACKAGE_FILES)
    return merged([read_list(file, root) for file in files if file.is_file()])


def other_lists(tree: FileTree) -> list[str]:
    """Files that may be lists under any name or in any folder, the likeliest first."""
    named = (file for file in tree.files if _LIST_NAME.search(file) and file.count("/") < _DEEPEST)
    found = [file for file in named if not is_aside(file)]
    return sorted(found, key=lambda f: (f.count("/"), not re.search("gpu|cu(da|\\d)", f), len(f)))


def is_aside(file: str) -> bool:
    return bool(_ASIDE.search(file)) or is_peripheral(file.removesuffix("setup.py"))


def is_conda_list(needs: Needs) -> bool:
    return needs.file.lower().endswith((".yml", ".yaml"))


def has_packages(needs: Needs) -> bool:
    return bool(needs.requirements or needs.locations or needs.folders or needs.conda)


def main_list(lists: Sequence[Needs]) -> Needs | None:
    """The first that names a framework, else one of its add-ons, else anything."""
    tests: tuple[Callable[[Needs], bool], ...] = (
        lambda needs: any(is_framework(each.name) for each in needs.requirements),
        lambda needs: any(family_of(each.name) for each in needs.requirements),
        has_packages,
    )
    return next((needs for test in tests for needs in lists if test(needs)), None)


def merged(lists: Sequence[Needs]) -> Needs:
    """Where two bound the same package, the earlier one counts."""
    whole = Needs(file=next((each.file for each in lists if has_packages(each)), ""))
    for needs in lists:
        merge(whole, needs)
    # The last --index-url counts, so the main list's options go last.
    whole.source_options = [each for needs in reversed(lists) for each in needs.source_options]
    return whole


def merge(whole: Needs, needs: Needs) -> None:
    _add_requirements(whole, needs.requirements, needs)
    if needs.python and not whole.python:
        whole.python, whole.origins["python"] = needs.python, needs.origin("python")
    whole.cuda, whole.name = whole.cuda or needs.cuda, whole.name or needs.name
    whole.is_package |= needs.is_package
    whole.is_complete &= needs.is_complete
    whole.extras = needs.extras | whole.extras
    for key in ("constraints", "overrides", "locations", "folders", "indexes", "notes"):
        setattr(whole, key, list(dict.fromkeys([*getattr(whole, key), *getattr(needs, key)])))
    whole.from_conda += needs.from_conda
    whole.conda += needs.conda
    whole.conda_fallback += needs.conda_fallback


def _add_requirements(whole: Needs, more: Iterable[Requirement], source: Needs) -> None:
    bounded = {each.name for each in whole.requirements if each.specifier or each.url}
    # A framework has several names, and one bound on any of them is enough.
    bounded_frameworks = {family_of(name) for name in bounded if is_framework(name)}
    present = set(whole.requirements)
    for each in more:
        is_bounded = is_framework(each.name) and family_of(each.name) in bounded_frameworks
        if not (each.name in bounded or is_bounded or each in present):
            whole.requirements.append(each)
            if each.specifier or each.name not in whole.origins:
                whole.origins[each.name] = source.origin(each.name)
