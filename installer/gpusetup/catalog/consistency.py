"""Whether a profile's parts exist and can work together, on any machine."""

from collections.abc import Iterable

from gpusetup.base.versions import major_of, numbers, older, release_of
from gpusetup.catalog.build_marks import cuda_of_index, framework_file_in
from gpusetup.catalog.document import WrongValue
from gpusetup.model import defaults, tables
from gpusetup.model.frameworks import FRAMEWORKS
from gpusetup.model.profile import NO_CONDA, Cuda, Cudnn, Framework, Profile
from gpusetup.model.tables import FrameworkRelease

PYTHONS = tuple(f"3.{minor}" for minor in range(6, 16))


def check(profile: Profile) -> None:
    cuda, cudnn, python = profile.cuda, profile.cudnn, profile.python
    if not (cuda or python):
        raise WrongValue("extends", "is missing, and nothing is to be installed.", _EXTENDS)
    if python and release_of(python.version) not in PYTHONS:
        raise _unknown("python", "Python", python.version, PYTHONS)
    if cuda:
        _check_cuda(cuda)
    if profile.framework:
        _check_framework(profile, profile.framework)
    elif cuda and cuda.in_wheels and not (python and python.packages):
        raise WrongValue("cuda.in_wheels", "needs a framework.", "Add [framework], or `extends`.")
    if profile.conda != NO_CONDA and python is None:
        raise WrongValue("conda", "needs Python.", "Add [python] with its version.")
    if cuda and cudnn and not (cuda.in_wheels or cudnn.debs or cudnn.tarball or cudnn.conda):
        known = [row.version for row in tables.cudnn_for(cuda.version)]
        raise _unknown(
            "cudnn",
            f"cuDNN for CUDA {cuda.release} at",
            cudnn.version,
            known,
            "its debs or tarball",
        )


def nearest_version(version: str, known: Iterable[str]) -> str | None:
    def distance(other: str) -> list[int]:
        return [abs(a - b) for a, b in zip(numbers(version), numbers(other), strict=False)]

    candidates = list(known)
    if f"{version}0" in candidates:  # 3.1 is what a spreadsheet or YAML makes of 3.10
        return f"{version}0"
    return min(reversed(candidates), key=distance, default=None)


_EXTENDS = 'Start the file with a line such as extends = "tf23".'


def _check_cuda(cuda: Cuda) -> None:
    if not (cuda.runfile or cuda.conda or (cuda.in_wheels and tables.cuda_release(cuda.version))):
        raise _unknown("cuda", "CUDA", cuda.version, tables.runfiles(), "its url and sha256")


def _check_framework(profile: Profile, framework: Framework) -> None:
    title = FRAMEWORKS[framework.name]
    if profile.python is None:
        raise WrongValue("python", f"cannot be left out: {title} needs it.", "Remove that line.")
    rows = tables.framework_releases(framework.name)
    row = tables.framework_release(framework.name, framework.version)
    if row is None:
        before_all = numbers(framework.version) < numbers(rows[0].release)
        if before_all and len(numbers(framework.version)) > 1:
            return  # it may still run on a CPU; check_fit speaks for the GPU
        raise _unknown("framework", title, framework.version, [row.newest for row in rows])
    if row is not rows[-1] and numbers(framework.version) > numbers(row.newest):
        raise _unknown("framework", title, framework.version, [row.newest])
    python = release_of(profile.python.version)
    if not numbers(row.python_min) <= numbers(python) <= numbers(row.python_max):
        nearest = nearest_version(python, (row.python_min, row.python_max))
        raise WrongValue(
            "python.version",
            f"{row.title} runs on Python {row.python_min} to {row.python_max}, not {python}.",
            f'The nearest valid value is "{nearest}".',
        )
    file, index = framework_file_in(framework.requirements), profile.python.index
    if file and release_of(file.version) != row.release:
        problem = f"the file in framework.requirements is {title} {file.version}."
        raise WrongValue("framework.version", problem, "Leave the version out.")
    if file and file.python not in (None, python):
        problem = f"the file in framework.requirements is for Python {file.python}."
        raise WrongValue("python.version", problem, "Leave the version out.")
    if profile.cuda:
        named = file.cuda if file else cuda_of_index(index)
        if row.kind.own_index and named not in (None, profile.cuda.release):
            what = "the file in framework.requirements" if file else "python.index"
            raise WrongValue("cuda.version", f"{what} is for CUDA {named}.", "Leave it out.")
        _check_built_for(row, profile.cuda, bool(file or index))
        _check_cudnn(row, profile.cuda, profile.cudnn)


def _check_built_for(row: FrameworkRelease, cuda: Cuda, has_own_source: bool) -> None:
    if cuda.in_wheels and not row.in_wheels:
        problem, hint = f"{row.title} does not bring CUDA in its wheels.", _other_parent(row)
        raise WrongValue("cuda", problem, hint)
    if not cuda.in_wheels and not row.kind.uses_toolkit:
        hint = "For a compiler that matches it, write cuda.nvcc = true or pass --nvcc."
        raise WrongValue(
            "cuda", f"{row.title} brings its own CUDA.", f"{hint} {_other_parent(row)}"
        )
    if not cuda.in_wheels:
        needed = (tables.soname(name, row.cuda) for name in defaults.needed_from_toolkit(row))
        present = {tables.soname(name, cuda.version) for name in row.libraries}
        missing = next((file for file in needed if file not in present), None)
        reason = f"CUDA {cuda.release} has no {missing}" if missing else ""
    elif row.kind.own_index:
        fits = cuda.release == row.cuda or has_own_source
        reason = "" if fits else f"a build for CUDA {cuda.release} needs its own python.index"
    else:
        fits = major_of(cuda.version) in map(major_of, (row.cuda, *row.other_builds))
        reason = "" if fits else f"there is no build for CUDA {cuda.release}"
    if reason:
        raise WrongValue(
            "cuda.version",
            f"{row.title} does not work with CUDA {cuda.release}: "
            f"it is built for CUDA {row.cuda}, and {reason}.",
            f'The nearest valid value is "{row.cuda}". {_other_parent(row)}',
        )


def _check_cudnn(row: FrameworkRelease, cuda: Cuda, cudnn: Cudnn | None) -> None:
    if cuda.in_wheels:
        return
    if (
        not cudnn
        or major_of(cudnn.version) != major_of(row.cudnn)
        or older(cudnn.version, row.cudnn)
    ):
        raise WrongValue(
            "cudnn.version",
            f"{row.title} needs cuDNN {row.cudnn} or a later {major_of(row.cudnn)}.x"
            + (f", not {cudnn.version}." if cudnn else "."),
            f'The nearest valid value is "{defaults.cudnn_version_for(row, cuda)}".',
        )


def _other_parent(row: FrameworkRelease) -> str:
    return f'With extends = "{row.name}=={row.newest}" you get parts that work together.'


def _unknown(
    section: str, what: str, version: str, known: Iterable[str], or_give: str = ""
) -> WrongValue:
    nearest = nearest_version(version, known)
    hints = [f'The nearest valid value is "{nearest}".'] if nearest else []
    hints += [f"For another version, give {or_give}."] if or_give else []
    return WrongValue(f"{section}.version", f"gpusetup knows no {what} {version}.", " ".join(hints))
