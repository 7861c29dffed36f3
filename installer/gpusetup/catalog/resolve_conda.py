"""Chooses the conda-forge packages of a lock's toolkit, cudnn or python part."""

from rattler.exceptions import SolverError

from gpusetup.base.errors import Failure
from gpusetup.catalog.conda_solver import GLIBCS as GLIBCS
from gpusetup.catalog.conda_solver import (
    CondaSolver,
    name_of,
    plain_errors,
    reached_from,
    same_cuda,
)
from gpusetup.catalog.conda_wishes import INSTALLERS
from gpusetup.model.lock import LockedFile
from gpusetup.model.profile import Profile

# Their few dependencies come with the python part.
SELF_CONTAINED = ("cudatoolkit", "cudnn")


def resolve_conda(profile: Profile, part: str) -> tuple[LockedFile, ...]:
    return resolve_specs(profile.name, *_request(profile, part))


def resolve_specs(owner: str, specs: list[str], constraints: list[str]) -> tuple[LockedFile, ...]:
    try:
        with plain_errors(owner):
            wanted = [name for name in map(name_of, specs) if name not in INSTALLERS]
            records = CondaSolver().solve(specs, constraints)
    except SolverError as error:
        raise Failure(
            f"conda-forge cannot supply {', '.join(specs)}: {error}",
            "Choose another version; `gpusetup profiles` lists some that exist.",
        ) from None
    return reached_from(
        wanted,
        records,
        lambda name, needed: name not in SELF_CONTAINED and needed not in INSTALLERS,
    )


def _request(profile: Profile, part: str) -> tuple[list[str], list[str]]:
    if part == "python" and profile.python:
        return [f"python {profile.python.version}.*", "libstdcxx", "libzlib"], []
    assert profile.cuda, "needed_parts names only parts that the profile has"
    if part == "cudnn" and profile.cudnn:
        return list(profile.cudnn.conda), same_cuda(profile.cuda)
    return list(profile.cuda.conda), same_cuda(profile.cuda)
