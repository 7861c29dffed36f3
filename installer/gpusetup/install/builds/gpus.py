"""Which GPUs a stack's extensions are built for, and how nvcc is told."""

from collections.abc import Sequence

from gpusetup.base.versions import major_of, numbers
from gpusetup.catalog.gpu_support import judge_gpu
from gpusetup.model import tables
from gpusetup.model.profile import Profile
from gpusetup.records.recipe import Recipe

_OLDEST_UNASKED = "7.0"  # before it there are no tensor cores, and many kernels do not compile


def gpus_of(recipe: Recipe) -> tuple[str, ...]:
    """None without nvcc. Where no GPU is known, every generation that the stack runs on."""
    profile = recipe.whole_profile
    if not (profile.cuda and profile.cuda.nvcc):
        return ()
    usable = tuple(each for each in recipe.build_for if not judge_gpu(profile, each).problem)
    return usable or recipe.build_for or _every_generation(profile)


def gpus_for(package: str, recipe: Recipe) -> tuple[str, ...]:
    """The stack's GPUs, without those that the package has no kernels for."""
    gpus, oldest = gpus_of(recipe), tables.read_table("ecosystem")["oldest_gpu"].get(package, "")
    return tuple(each for each in gpus if numbers(each) >= numbers(oldest)) or gpus


def _every_generation(profile: Profile) -> tuple[str, ...]:
    """The first of each, whose code also runs on the others."""
    known = (each for each in _known_to(profile) if numbers(each) >= numbers(_OLDEST_UNASKED))
    usable = [each for each in known if not judge_gpu(profile, each).problem]
    return tuple(sorted({major_of(each): each for each in reversed(usable)}.values(), key=numbers))


def compiler_targets(gpus: Sequence[str], profile: Profile) -> list[str]:
    """For a GPU that is newer than nvcc: an earlier one of its generation, or else PTX."""
    known = _known_to(profile)

    def target(gpu: str) -> str:
        alike = (e for e in known if major_of(e) == major_of(gpu) and numbers(e) < numbers(gpu))
        return gpu if gpu in known or not known else next(alike, f"{known[-1]}+PTX")

    return list(dict.fromkeys(map(target, gpus)))


def _known_to(profile: Profile) -> list[str]:
    """Oldest first."""
    if not (cuda := tables.cuda_release(profile.versions["cuda"] or "")):
        return []
    known = (
        each.capability
        for each in tables.gpu_generations()
        if numbers(each.first_cuda) <= numbers(cuda.release)
        if numbers(each.capability) >= numbers(cuda.cc_min)
    )
    return sorted(known, key=numbers)
