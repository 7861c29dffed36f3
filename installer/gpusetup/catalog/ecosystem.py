"""What a typed requirement means in a stack. Nothing here needs the network.

The requirements that it gives carry no bound of the stack's, so that they hold for a later release
too. `newest.py` applies those, to indirect dependencies as well.
"""

from copy import copy

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput, Refused
from gpusetup.base.versions import numbers
from gpusetup.catalog import add_ons, cuda_followers
from gpusetup.catalog.cuda_users import problem_on
from gpusetup.catalog.requirement import exact_version, names_in, parse
from gpusetup.catalog.stack_bounds import (
    NO_VERSION,
    nearest_release,
    release_admitting,
    stack_bounds,
)
from gpusetup.model import tables
from gpusetup.model.frameworks import KINDS
from gpusetup.model.profile import Framework, Profile
from gpusetup.model.target import Target


def fitted(wanted: Requirement, profile: Profile, target: Target) -> tuple[list[str], list[str]]:
    """The requirements that give this stack what the user means, and lines that say why."""
    wanted, framework = _renamed(wanted, canonicalize_name(wanted.name)), profile.framework
    if framework and _is_part_of(framework, wanted.name):
        return _as_it_is(wanted, framework, profile)
    notes: list[str] = []
    if not wanted.url:
        wanted = _on_the_index(wanted, profile, notes)
        wanted = _build_for_stack(wanted, profile, notes)
    _require_gpu(wanted.name, profile, target, notes)
    _require_no_fuller_build(wanted.name, profile)
    meant = _with_earlier_interface(wanted, framework, notes) if framework else [wanted]
    for each in (each for each in meant if not each.url):
        _require_within_bounds(each, profile, notes)
    return [str(_with_code_for(target, each, profile, notes)) for each in meant], notes


def carried(requirement: str, profile: Profile) -> str:
    """One that `fitted` gave for another stack, with the name of the build for this one."""
    found = parse(requirement)
    plain = cuda_followers.plain_name(found.name) if found and not found.url else None
    build = plain and cuda_followers.build_for(plain, profile)
    return str(_renamed(found, build)) if found and build else requirement


def _renamed(requirement: Requirement, name: str) -> Requirement:
    other = copy(requirement)
    other.name = name
    return other


def _is_part_of(framework: Framework, package: str) -> bool:
    kind = framework.kind
    return package in kind.packages or package.startswith(kind.gpu_code_packages)


def _as_it_is(
    wanted: Requirement, framework: Framework, profile: Profile
) -> tuple[list[str], list[str]]:
    kind, own = framework.kind, list(filter(None, map(parse, framework.requirements)))
    title, pin = f"{kind.title} {framework.version}", exact_version(wanted) or ""
    has = {kind.name, *kind.spellings, *kind.incidental_packages, *(each.name for each in own)}
    has -= set(kind.clashing_packages) - {kind.name, *(each.name for each in own)}
    extras = wanted.extras - {extra for each in own for extra in each.extras}
    is_other_build = wanted.name not in has or "+" in pin or any("cuda" in e for e in extras)
    if not (wanted.url or is_other_build) and framework.version in wanted.specifier:
        if extras:
            return [f"{own[0].name}[{','.join(sorted(extras))}]"], []
        return [], [f"{profile.name} has {title} already."]
    cause = f"{wanted} would replace the {title} of {profile.name}, which `add` never does."
    if wanted.url:
        raise Refused(cause, "A profile can name that file in framework.requirements.")
    if wanted.name.endswith("-cpu") or pin.endswith("+cpu"):
        raise Refused(cause, "`gpusetup install --cpu` makes a stack for the CPU alone.")
    if "+" in pin:
        raise Refused(cause, f"`gpusetup upgrade --to {kind.name}=={pin}` moves the stack there.")
    # Whoever types ==2.9 means that release, whatever its patch.
    versions = SpecifierSet(f"=={pin}.*") if pin.count(".") == 1 else wanted.specifier
    other = nearest_release(profile, lambda p: str(p.versions["framework"]) in versions)
    other = other or (pin and f"{kind.name}=={pin}")
    if other and not is_other_build:
        raise Refused(cause, f"`gpusetup upgrade --to {other}` moves the stack there.")
    raise Refused(cause, "`gpusetup upgrade --to NAME` moves it to one of `gpusetup profiles`.")


def _on_the_index(wanted: Requirement, profile: Profile, notes: list[str]) -> Requirement:
    name, python = wanted.name, profile.python
    has_own_sources = python and (python.index or python.sources.addresses)
    if name in (elsewhere := tables.read_table("ecosystem")["elsewhere"]) and not has_own_sources:
        why, repository = elsewhere[name]
        hint = f"Add its repository: `gpusetup add git+{repository}`."
        raise BadInput(f"On the package index, {name} {why}.", hint)
    if successor := tables.read_table("packages")["retired"].get(name):
        notes.append(f"{name} is retired; took {successor}.")
        return _renamed(Requirement(name), successor)  # the two number their versions apart
    for kind in (kind for kind in KINDS.values() if name in (*kind.packages, *kind.spellings)):
        notes.append(f"{kind.title} is an ordinary package here: CUDA is not set up for it.")
        return _renamed(wanted, kind.name) if name in kind.spellings else wanted
    return wanted


def _build_for_stack(wanted: Requirement, profile: Profile, notes: list[str]) -> Requirement:
    plain, cuda = cuda_followers.plain_name(wanted.name), profile.cuda
    if not (plain and cuda):
        return wanted
    build = cuda_followers.build_for(plain, profile)
    if build is None:
        raise Refused(
            f"gpusetup knows no build of {plain} for CUDA {cuda.release}.",
            "`gpusetup upgrade --to NAME` moves the stack to one of `gpusetup profiles`.",
        )
    if wanted.name == plain:
        notes.append(f"Took {build}, the build of {plain} for CUDA {cuda.release}.")
    elif wanted.name != build:
        raise Refused(
            f"{wanted.name} is for another CUDA: {profile.name} has {cuda.release}.",
            f"`gpusetup add {plain}` takes {build}.",
        )
    return _renamed(wanted, build)


def _require_gpu(name: str, profile: Profile, target: Target, notes: list[str]) -> None:
    oldest = tables.read_table("ecosystem")["oldest_gpu"].get(name)
    on_cpu = cuda_followers.for_cpu(name)
    loads_cuda = name in cuda_followers.followers() or cuda_followers.plain_name(name)
    if profile.cuda is None and (oldest or loads_cuda) and on_cpu != name:
        hint = f"{on_cpu} is its build for the CPU." if on_cpu else "Add it to a stack with CUDA."
        raise Refused(f"{name} needs CUDA, and {profile.name} has none.", hint)
    too_old = [gpu for each, gpu in target.gpus.items() if numbers(each) < numbers(oldest or "")]
    if too_old and (generation := tables.gpu_by_capability(oldest)):
        cause = (
            f"{name} needs {generation.name} (compute capability {oldest}) or newer, "
            f"and {too_old[0]} is older."
        )
        if len(too_old) == len(target.gpus):
            raise Refused(cause, "--gpu NAME builds for another GPU; --force goes on all the same.")
        notes.append(f"warning: {cause}")


def _require_no_fuller_build(name: str, profile: Profile) -> None:
    named = names_in(profile.python.packages if profile.python else ())
    for builds in (each for each in tables.read_table("packages")["same_module"] if name in each):
        if fuller := next((each for each in builds[: builds.index(name)] if each in named), None):
            raise Refused(
                f"{name} would overwrite {fuller}, which gives {profile.name} the same module.",
                f"To have it instead, first run `gpusetup remove {fuller}`.",
            )


def _with_earlier_interface(
    wanted: Requirement, framework: Framework, notes: list[str]
) -> list[Requirement]:
    row = tables.read_table("ecosystem")["rewritten"].get(framework.name)
    for package in add_ons.for_earlier_interface(framework.name, framework.version) if row else ():
        title, later = row["title"], row["earlier"].replace("<", ">=")
        if wanted.name == package:
            notes.append(f"{package} is {title}. {row['how']}")
        elif wanted.name == row["package"] and (wanted.specifier & later).is_unsatisfiable():
            release = f"{framework.kind.title} {framework.version}"
            notes.append(f"Took {package}, which is {title} for {release}. {row['how']}")
            return [Requirement(package)]
        elif wanted.name in row["needed_by"]:
            notes.append(f"{wanted.name} needs {title}, so {package} comes too. {row['how']}")
            return [wanted, Requirement(package)]
    return [wanted]


def _require_within_bounds(wanted: Requirement, profile: Profile, notes: list[str]) -> None:
    name, bound = wanted.name, stack_bounds(profile).get(wanted.name)
    if bound is None and profile.cuda and cuda_followers.for_cpu(name) == name:
        notes.append(f"warning: with CUDA {profile.cuda.release}, {name} runs only on the CPU.")
    if bound is None or bound.admits(wanted.specifier):
        return
    is_none = bound.versions == NO_VERSION
    cause = bound.sentence if is_none else f"{bound.follows} works with {bound}, not {wanted}."
    if not bound.is_firm:
        notes.append(f"warning: {cause}")
        return
    ways = [] if is_none else [f"`gpusetup add {name}` takes the newest that fits."]
    if other := release_admitting(name, wanted.specifier, profile):
        ways.append(f"`gpusetup upgrade --to {other}` moves the stack to a release that takes it.")
    raise Refused(cause, " ".join(ways) or "Add its repository to build it for this stack.")


def _with_code_for(
    target: Target, wanted: Requirement, profile: Profile, notes: list[str]
) -> Requirement:
    """The resolver knows no GPU, so this bound goes into the requirement."""
    if wanted.url or wanted.name not in cuda_followers.followers():
        return wanted
    ranges = [
        each
        for each in cuda_followers.serving_ranges(wanted.name, profile)
        if not (cuda_followers.versions_in([each]) & wanted.specifier).is_unsatisfiable()
    ]
    if not (problem := ranges and problem_on(ranges[-1], target)):
        return wanted
    running = [each for each in ranges if not problem_on(each, target)]
    if not running:
        notes.append(f"warning: {problem}.")
        return wanted
    capped = copy(wanted)
    capped.specifier = wanted.specifier & f"<{running[-1].below}"
    notes.append(f"Took {capped}: {problem}.")
    return capped
