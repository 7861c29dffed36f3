"""What a plan says of the packages that a stack gets. None of it needs the network."""

from gpusetup.base.folders import tilde
from gpusetup.base.units import listed, size_text
from gpusetup.catalog import names
from gpusetup.catalog.build_marks import CPU_TAG, framework_file_in, is_cpu_index
from gpusetup.model import defaults
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile

# Each build of a framework pins its own versions of these.
CUDA_PACKAGES = ("nvidia-", "cuda-", "triton")


def own_day(profile: Profile) -> tuple[str, str] | None:
    """The key by which the profile itself dates its packages, and the day."""
    python, framework = profile.python, profile.framework
    if python and python.resolve_before:
        return "python.resolve_before", python.resolve_before
    if framework and (day := framework.resolve_before):
        usual = defaults.default_framework(framework.name, framework.version, profile.cuda)
        return ("framework.resolve_before", day) if day != usual.resolve_before else None
    return None


def date_notes(profile: Profile, lock: Lock) -> list[str]:
    """Where its packages are about to be resolved as of an earlier day."""
    python, framework = profile.python, profile.framework
    if WHEELS in lock.parts or not (python and python.packages):
        return []
    source = profile.source
    if source is None or source.suffix.lower() != ".toml" or source.name == "pyproject.toml":
        return []  # a project's plan says its date
    from gpusetup.catalog.requirement import exact_version, parse  # `packaging` is slow to import

    found = filter(None, map(parse, python.packages))
    held = listed(each.name for each in found if not (each.url or exact_version(each)))
    if held and (own := own_day(profile)):
        return [
            f"{own[0]} holds {held} to the releases of {own[1]}. For the newest that fit, run "
            "`gpusetup upgrade` afterwards, or take that key out and run `gpusetup lock --upgrade`."
        ]
    if held and framework and framework.resolve_before:
        return [
            f"Taking {held} as of {framework.resolve_before}, when {framework.kind.title} "
            f"{framework.version} was current. For the newest that fit: `gpusetup lock --upgrade "
            f"{tilde(source)}` first, or `gpusetup upgrade` afterwards."
        ]
    return []


def cpu_notes(profile: Profile, lock: Lock) -> list[str]:
    """Where a stack for the CPU gets a build of its framework that brings CUDA all the same."""
    framework, python = profile.framework, profile.python
    if profile.cuda or not (framework and python and framework.kind.own_index):
        return []
    if is_cpu_index(python.index) or framework_file_in(framework.requirements):
        return []
    row = defaults.nearest_release(framework.name, framework.version)
    files = [file for file in lock.files(WHEELS) if file.name.startswith(CUDA_PACKAGES)]
    own = [file.version for file in lock.files(WHEELS) if file.name == framework.name]
    if own and (own[0].endswith(f"+{CPU_TAG}") or not (files or row.bundled)):
        return []
    size = sum(file.size or 0 for file in files)
    release = names.release_profile(framework.name, framework.version)
    is_newest = release and framework.version == row.newest
    parent = release if is_newest else f"{framework.name}=={framework.version}"
    index = f'python.index = "{framework.kind.own_index}{CPU_TAG}"'
    return [
        f"{framework.kind.title}'s usual build brings {f'{size_text(size)} of ' if size else ''}"
        f'CUDA even for the CPU. A profile with extends = "{parent}" and {index} gets one '
        "without, with --cpu."
    ]
