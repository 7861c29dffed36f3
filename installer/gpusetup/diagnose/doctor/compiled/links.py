"""Findings about libraries, versions and symbols that a package's binaries would not get."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.versions import major_of, numbers
from gpusetup.catalog import add_ons, cuda_followers
from gpusetup.catalog.system_libraries import is_among, system_libraries
from gpusetup.diagnose.doctor.compiled.survey import Survey, binaries_table
from gpusetup.diagnose.doctor.finding import Finding, Remedy, Severity, command, listed, pip_install
from gpusetup.diagnose.doctor.variables import library_path_fix
from gpusetup.host import loader, symbols, system
from gpusetup.host.compiled_packages import CompiledPackage
from gpusetup.host.frameworks import Build, is_cuda_library
from gpusetup.host.linking import LinkFault
from gpusetup.model import tables
from gpusetup.model.frameworks import KINDS

# How the two ABIs of libstdc++ spell std::string in a symbol.
_NEW_STRING, _OLD_STRING = "__cxx1112basic_string", re.compile(r"(RK|[EjO_])Ss")
_OF_LIBSTDCXX = ("_ZSt", "_ZNSt", "_ZNKSt")
_LONGEST_SYMBOL = 70
Verdict = tuple[str, str, Remedy | None]  # cause, fix, remedy


def findings(survey: Survey, earlier: Sequence[Finding]) -> list[Finding]:
    """Where an earlier finding gives the reason, its cure is this one's too."""
    found = []
    cures = {each.package: each for each in reversed(earlier) if each.is_problem}
    for package in survey.packages.values():
        if not (faults := _faults(package, survey)):
            continue
        build = survey.framework_linked_by(package)
        severity: Severity = "error"
        culprit = package
        if faults[0].kind == "version":
            cause, fix, remedy = _version(package, faults, survey)
        elif faults[0].kind == "library":
            cause, fix, remedy = _library(package, faults, build, survey)
            severity = "error" if _is_of_the_stack(faults[0].name) else "warning"
        elif library := _cuda_library_for(faults[0], survey):
            cause, fix, remedy = _cuda_symbol(package, faults[0], library, survey)
            culprit = survey.linker.owner(library) or package
        else:
            cause, fix, remedy = _symbol(package, faults, build, survey)
        if cure := cures.get(culprit.name):
            fix, remedy = cure.fix, cure.remedy
        found.append(Finding("extension-mismatch", severity, cause, fix, package.name, remedy))
    return found


def _faults(package: CompiledPackage, survey: Survey) -> list[LinkFault]:
    """Those of one binary that the package cannot do without."""
    variants: dict[str, list[Path]] = defaultdict(list)
    for path in survey.loadable(package):
        # Names that differ only in a number are builds to choose from.
        variants[re.sub(r"\d+", "", str(path))].append(path)
    for paths in variants.values():
        faults = (list(survey.linker.faults(path)) for path in paths)
        failing = [each for each in faults if each]
        if len(failing) == len(paths):
            for each in failing:
                if counting := list(_counting(each, package, survey)):
                    return counting
    return []


def _counting(
    faults: list[LinkFault], package: CompiledPackage, survey: Survey
) -> Iterator[LinkFault]:
    lacking = [fault for fault in faults if fault.kind == "library"]
    if any(is_among(fault.name, binaries_table()["optional_libraries"]) for fault in lacking):
        return
    # Other checks know better how these get CUDA.
    parts = (prefix for build in survey.builds for prefix in build.kind.gpu_code_packages)
    prefixes = ("nvidia-", *parts, *cuda_followers.followers())
    finds_cuda = survey.framework_in(package.name) or package.name.startswith(prefixes)
    for fault in faults:
        if fault.kind != "library":
            yield from [] if lacking else [fault]
        elif is_cuda_library(fault.name):
            yield from (
                [fault] if not finds_cuda and _is_no_plug_in(fault.binary, package, survey) else []
            )
        elif _is_of_the_stack(fault.name):
            # Without that framework, it is merely a plug-in for it.
            is_installed = any(fault.name.startswith(b.kind.library_stems) for b in survey.builds)
            yield from [fault] if is_installed and not finds_cuda else []
        elif fault.binary in (loaded := _main_binaries(package, survey)):
            # The loader reuses a library that another of these has found by its own path.
            is_found = any(survey.linker.needs(each).get(fault.name) for each in loaded)
            yield from [] if is_found else [fault]


def _is_no_plug_in(binary: Path, package: CompiledPackage, survey: Survey) -> bool:
    linked = (
        path for each in survey.loadable(package) for path in survey.linker.needs(each).values()
    )
    is_extension = survey.framework_linked_by(package) is not None
    return is_extension or binary in linked or binary in _main_binaries(package, survey)


def _main_binaries(package: CompiledPackage, survey: Survey) -> list[Path]:
    """Its largest extension module, with what that links. The others may be optional."""
    modules = [
        path
        for path in survey.loadable(package)
        if not symbols.not_defined_in(path, [f"PyInit_{path.name.partition('.')[0]}".encode()])
    ]
    largest = sorted(modules, key=lambda path: path.stat().st_size)[-1:]
    return survey.linker.closure(*largest)


def _is_of_the_stack(library: str) -> bool:
    stems = tuple(stem for kind in KINDS.values() for stem in kind.library_stems)
    return is_cuda_library(library) or library.startswith(stems)


def _version(package: CompiledPackage, faults: list[LinkFault], survey: Survey) -> Verdict:
    same = (each for each in faults if each.library == faults[0].library)
    fault = max(same, key=lambda each: numbers(each.name.rpartition("_")[2]))
    assert fault.library
    asks = f"{fault.binary.name} of {package.title} needs {fault.name}"
    if fault.name.startswith("GLIBC_"):
        cause = f"{asks}: it was built on a newer system, and this has glibc {system.glibc()}."
        return cause, survey.rebuild(package), None
    cause = f"{asks}, which {folders.tilde(fault.library)} is too old to have."
    if _is_on_library_path(fault.library, survey):
        return cause, library_path_fix(survey.facts, [str(fault.library.parent)]), None
    if survey.python.is_conda and fault.name.startswith(("GLIBCXX", "CXXABI")):
        return cause, f"Run {_conda_install('libstdcxx-ng', survey)}.", None
    return cause, survey.rebuild(package), None


def _library(
    package: CompiledPackage, faults: list[LinkFault], build: Build | None, survey: Survey
) -> Verdict:
    names = [fault.name for fault in faults]
    cause = f"{faults[0].binary.name} of {package.title} needs {listed(names)}, "
    cause += "which the loader would not find."
    if not _is_of_the_stack(names[0]):
        return cause, _system_library_fix(names[0], survey), None
    releases = next(filter(None, map(tables.releases_with_library, names)), [])
    if build and build.cpu_only:
        cause += f" It was built for CUDA, and this {build.title} is for the CPU alone."
    elif releases:
        cause += f" It was built for CUDA {major_of(releases[0]) if releases[1:] else releases[0]}"
        cause += f", and {build.title} for CUDA {build.cuda}." if build else "."
    elif build:
        cause += f" It was built against another {build.kind.title} than {build.version}."
    if build and build.own_index and package.name in add_ons.tied_to(build.name):
        again = f"{package.name}=={package.version.partition('+')[0]}"
        options = ("--force-reinstall", "--no-deps", "--index-url", build.own_index)
        fix = f"Run {pip_install(survey.python, *options, again)}."
        return cause, fix, Remedy(reinstall=(package.name,))
    return cause, survey.rebuild(package), None


def _system_library_fix(name: str, survey: Survey) -> str:
    conda = system_libraries().libraries.get(name.removeprefix("lib").partition(".so")[0])
    if conda and survey.python.is_conda:
        return f"Run {_conda_install(conda, survey)}."
    apt, dnf = command("apt-file", "search", name), command("dnf", "provides", f"*/{name}")
    return f"Install the system's package that has it, which {apt} or {dnf} names."


def _cuda_library_for(fault: LinkFault, survey: Survey) -> Path | None:
    """CUDA's symbols begin with their library's name: ncclCommRegister, __nvJitLinkAddData."""
    symbol = fault.name.lstrip("_").lower().replace("cuda", "cudart", 1)
    linked = survey.linker.needs(fault.binary).items()
    stems = {
        name[3:].partition(".so")[0].lower(): path for name, path in linked if is_cuda_library(name)
    }
    matching = [stem for stem in stems if symbol.startswith(stem)]
    return stems[max(matching, key=len)] if matching else None


def _cuda_symbol(
    package: CompiledPackage, fault: LinkFault, library: Path, survey: Survey
) -> Verdict:
    cause = f"{fault.binary.name} of {package.title} needs the symbol {fault.name}, "
    cause += (
        f"and gets a {library.name} that is too old for it, from {folders.tilde(library.parent)}."
    )
    if _is_on_library_path(library, survey) and not survey.linker.owner(library):
        return cause, library_path_fix(survey.facts, [str(library.parent)]), None
    if not (owner := survey.linker.owner(library)) or survey.framework_linked_by(package):
        return cause, survey.rebuild(package), None
    asked = (r for each in survey.declared.values() for r in each if r.name == owner.name)
    other = (str(r) for r in asked if not r.specifier.contains(owner.version, prereleases=True))
    wanted = next(other, f"{owner.name}>{owner.version}")
    return cause, f"Run {pip_install(survey.python, wanted)}.", Remedy((wanted,))


def _symbol(
    package: CompiledPackage, faults: list[LinkFault], build: Build | None, survey: Survey
) -> Verdict:
    name = min((fault.name for fault in faults), key=lambda each: each.startswith(_OF_LIBSTDCXX))
    shown = name if len(name) <= _LONGEST_SYMBOL else f"{name[:_LONGEST_SYMBOL]}..."
    more = f" and {len(faults) - 1} more" if faults[1:] else ""
    cause = f"{faults[0].binary.name} of {package.title} needs the symbol {shown}{more}, "
    cause += "which no library here has."
    if name.startswith(_OF_LIBSTDCXX):
        cause += " It was built with a newer libstdc++."
    elif build and (abi := _other_abi(faults, build, survey)):
        cause += f" It was built with _GLIBCXX_USE_CXX11_ABI={abi}, and {build.title} was not."
    elif build:
        cause += f" It was built against another {build.kind.title} than {build.version}."
    return cause, survey.rebuild(package), None


def _other_abi(faults: list[LinkFault], build: Build, survey: Survey) -> str | None:
    """The value with which the extension was built, if the framework has the other."""
    linked = survey.linker.needs(faults[0].binary).items()
    own = (path for name, path in linked if path and name.startswith(build.kind.library_stems))
    used = (symbol for path in own for symbol in symbols.undefined_symbols(path))
    if any(b"_ZNSt7" + _NEW_STRING.encode() in symbol for symbol in used):
        return "0" if any(_OLD_STRING.search(fault.name) for fault in faults) else None
    return "1" if any(_NEW_STRING in fault.name for fault in faults) else None


def _is_on_library_path(library: Path, survey: Survey) -> bool:
    entries = filter(None, loader.library_path(survey.facts.environment))
    return library.parent.resolve() in (Path(entry).resolve() for entry in entries)


def _conda_install(package: str, survey: Survey) -> str:
    return command(
        "conda", "install", "--prefix", survey.python.prefix, "-c", "conda-forge", package
    )
