"""What the tables supply for each part that a profile leaves out."""

from dataclasses import replace

from gpusetup.base.versions import major_of, numbers, within
from gpusetup.model import tables
from gpusetup.model.profile import Cuda, Cudnn, Framework
from gpusetup.model.tables import CudaRelease, FrameworkRelease

PREFERRED_PYTHON = "3.12"
# TensorFlow compiles kernels with ptxas, which conda-forge's cudatoolkit lacks. No registry has
# that of CUDA 10, so CUDA 11's serves both.
PTXAS_PACKAGE = "nvidia-cuda-nvcc-cu11"
PTXAS_FOR_CUDA_11 = f"{PTXAS_PACKAGE}==11.8.89"
DEVELOPMENT_PACKAGES = (
    *(f"cuda-{name}" for name in ("cudart-dev", "cuobjdump", "nvrtc-dev", "nvtx")),
    *(f"lib{name}-dev" for name in ("cublas", "cufft", "curand", "cusolver", "cusparse")),
    "cuda-profiler-api",
)


def nearest_release(name: str, version: str) -> FrameworkRelease:
    """The release's own row, else the last one before it, else the first."""
    rows = tables.framework_releases(name)
    earlier = [row for row in rows if numbers(row.release) <= numbers(version)]
    return earlier[-1].for_version(version) if earlier else rows[0]


def default_python(row: FrameworkRelease) -> str:
    return sorted((row.python_min, PREFERRED_PYTHON, row.python_max), key=numbers)[1]


def default_cuda(version: str, in_wheels: bool) -> Cuda:
    if in_wheels:
        return Cuda(version, in_wheels=True)
    row = tables.cuda_release(version)
    if row and row.cudatoolkit and within(row.cudatoolkit, version):
        return Cuda(row.cudatoolkit, tables.runfiles().get(row.cudatoolkit), _conda_toolkit(row))
    full = tables.newest_runfile_version(version) or version
    return Cuda(full, tables.runfiles().get(full))


def _conda_toolkit(row: CudaRelease) -> tuple[str, ...]:
    if numbers(row.release) < (12,):
        return (f"cudatoolkit {row.cudatoolkit}.*",)
    # nvcc looks beside itself for gcc, so it finds this one with no variable set.
    return (f"cuda-nvcc {row.release}.*", f"gxx <{row.gcc_max + 1}", *DEVELOPMENT_PACKAGES)


def default_cudnn(version: str, cuda: Cuda) -> Cudnn:
    known = [row for row in tables.cudnn_for(cuda.version) if within(row.version, version)]
    if cuda.in_wheels or not known:
        return Cudnn(version)
    row = max(known, key=lambda row: (row.on_conda, numbers(row.version)))
    conda = (f"cudnn {row.version}.*",) if row.on_conda else ()
    return Cudnn(row.version, row.debs, row.tarball, conda, row.key_url, row.key_fingerprint)


def cudnn_version_for(row: FrameworkRelease, cuda: Cuda) -> str:
    """The oldest cuDNN that serves the release, from conda-forge if it has one."""
    serving = [
        files
        for files in tables.cudnn_for(cuda.version)
        if major_of(files.version) == major_of(row.cudnn)
        and numbers(files.version) >= numbers(row.cudnn)
    ]
    if cuda.in_wheels and numbers(cuda.version) >= (11,) and numbers(row.cudnn) < (8,):
        return "8"  # another build of a release for CUDA 10; cuDNN 7 has none for 11
    if cuda.in_wheels or not serving:
        return major_of(row.cudnn)
    return min(serving, key=lambda files: (not files.on_conda, numbers(files.version))).version


def default_framework(name: str, version: str, cuda: Cuda | None) -> Framework:
    row = nearest_release(name, version)
    known = within(version, row.release)
    framework = Framework(
        name,
        version,
        _requirements(row, row.respelled.get(version, version), cuda),
        row.pins,
        row.resolve_before if known or numbers(version) < numbers(row.release) else None,
    )
    return with_ptxas(framework, cuda)


def with_ptxas(framework: Framework, cuda: Cuda | None) -> Framework:
    from_toolkit = cuda and not cuda.in_wheels and major_of(cuda.version) in ("10", "11")
    if not from_toolkit or any(PTXAS_PACKAGE in text for text in framework.requirements):
        return framework
    return replace(framework, requirements=(*framework.requirements, PTXAS_FOR_CUDA_11))


def default_libraries(
    framework: Framework | None, cuda: Cuda | None, cudnn: Cudnn | None
) -> tuple[str, ...]:
    if cuda is None:
        return ()
    names = ["cudart", "cublas", "cufft", "curand", "cusolver", "cusparse"]
    if framework:
        row = nearest_release(framework.name, framework.version)
        if row.bundled:
            return ()
        names = list(row.libraries) if cuda.in_wheels else needed_from_toolkit(row)
    found = [file for name in names if (file := tables.soname(name, cuda.version))]
    return (*found, f"libcudnn.so.{major_of(cudnn.version)}") if cudnn else tuple(found)


def needed_from_toolkit(row: FrameworkRelease) -> list[str]:
    # Only the profiler loads CUPTI, and before CUDA 11 only cuBLAS itself loads cuBLASLt.
    spared = ("cupti",) if numbers(row.cuda) >= (11,) else ("cupti", "cublasLt")
    return [name for name in row.libraries if name not in spared]


def _requirements(row: FrameworkRelease, version: str, cuda: Cuda | None) -> tuple[str, ...]:
    package, extra = row.name, row.kind.cuda_extra
    if cuda and cuda.in_wheels and extra:
        package += f"[{extra.format(major=major_of(cuda.version))}]"
    elif cuda:
        package = row.package
    unasked = () if cuda else (text.format(version=version) for text in row.for_cpu)
    return (f"{package}=={version}", *row.kind.installed_with, *unasked)
