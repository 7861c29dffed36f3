"""A stack's cuda/ folder: links and launchers in the usual shape of a toolkit, which builds expect.

Its files lie in conda prefixes, in NVIDIA's wheels and in toolkits, each laid out differently.
"""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpusetup.base.errors import Failure
from gpusetup.base.rendering import render
from gpusetup.catalog.compiler import Compiler
from gpusetup.host.toolkits import SYSTEM_LIBRARY_FOLDERS, cuda_libraries_in, library_folders
from gpusetup.install import libraries
from gpusetup.install.cuda.choosing import cuda_sources
from gpusetup.install.layout import Layout
from gpusetup.model import tables
from gpusetup.model.lock import NVCC
from gpusetup.records.stacks import CUDA_HOME, NVCC_TOOLKIT

TEMPLATES = ("compiler_hook.py", "compiler-launcher.sh", "ninja-launcher.sh", "nvcc.profile")
_TARGET = "targets/x86_64-linux"
_SYSTEM_HEADERS = Path("/usr/include")
_HOST_PREFIX = "x86_64-conda-linux-gnu-"
_DRIVERS = {"gcc": "gcc", "cc": "gcc", "g++": "g++", "c++": "g++"}


def awkward_characters(folder: Path) -> str:
    """Those that mean something to the shell, to which build tools pass paths unquoted."""
    return "".join(dict.fromkeys(re.findall(r"[^\w@%+=/.~-]", str(folder))))


class CompilerHome:
    def __init__(self, layout: Layout, compiler: Compiler, found: Mapping[str, Path]) -> None:
        """`found` are the libraries that the stack loads, which are also the ones to link."""
        self._layout, self._found = layout, found
        self._home, self._tools = layout.folder / CUDA_HOME, layout.folder / NVCC
        self._sources = cuda_sources(layout)
        self._toolkit = self._tools
        if compiler.runfile:
            self._toolkit = layout.folder / NVCC_TOOLKIT
        elif not compiler.packages.nvcc:
            self._toolkit = self._sources.toolkit.toolkit_folder or self._tools
        # The top of a conda prefix also has gcc's and zlib's files.
        target = self._toolkit / _TARGET
        self._files = target if target.is_dir() else self._toolkit

    def links(self) -> dict[str, Path]:
        """By their place in the stack."""
        if not (nvcc := self._toolkit / "bin/nvcc").exists():
            raise Failure(f"There is no {nvcc}.", "Check that the profile names a whole toolkit.")
        table, tools = tables.read_table("nvcc"), self._tools / "bin"
        links = {f"bin/{name}": nvcc.with_name(name) for name in (*table["programs"], "crt")}
        # nvcc reads the nvcc.profile beside the path by which it was called.
        links |= {"libexec/nvcc": nvcc, "libexec/crt": nvcc.with_name("crt")}
        links |= {"nvvm": self._toolkit / "nvvm", "extras": self._toolkit / "extras"}
        for name in set(table["host_programs"]) - _DRIVERS.keys():
            links[f"host/bin/{name}"] = tools / f"{_HOST_PREFIX}{name}"
        links |= {f"include/{name}": path for name, path in self._headers().items()}
        links |= {f"lib64/{name}": path for name, path in self._libraries().items()}
        links = {f"{CUDA_HOME}/{name}": path for name, path in links.items() if path.exists()}
        if self._layout.python:  # a module may link what the framework does not bring
            links |= {f"python/lib/{name}": path for name, path in self._other_libraries().items()}
        return links

    def texts(self) -> dict[str, str]:
        home = self._home
        texts = {
            f"{CUDA_HOME}/libexec/nvcc.profile": render("nvcc.profile"),
            f"{CUDA_HOME}/bin/nvcc": self._launcher(home / "libexec/nvcc", host=home / "host/bin"),
            f"{CUDA_HOME}/bin/ninja": render(
                "ninja-launcher.sh", program=self._tools / "bin/ninja", nvcc=f"{home}/bin/nvcc"
            ),
        }
        last = [f"-L{home}/lib64", f"-L{home}/lib64/stubs", "-idirafter", f"{home}/include"]
        # From Python's own flags: one hides gcc's glibc, the other ties a module to this home.
        dropped = ["-Wl,--sysroot=/", f"-Wl,-rpath,{self._layout.folder}/python/lib"]
        for name, driver in _DRIVERS.items():
            program = self._tools / f"bin/{_HOST_PREFIX}{driver}"
            texts[f"{CUDA_HOME}/host/bin/{name}"] = self._launcher(program, dropped, last)
        if self._layout.python:
            site = f"env/{self._layout.site_packages}"
            texts[f"{site}/_gpusetup_compiler.py"] = render(
                "compiler_hook.py",
                home=str(home),
                by_name=bool(awkward_characters(home)),
                build_tools=str(self._tools / "site-packages"),
                own=sorted(self._layout.profile.environment),
            )
            texts[f"{site}/_gpusetup_compiler.pth"] = "import _gpusetup_compiler\n"
        return texts

    def _launcher(
        self,
        program: Path,
        dropped: Iterable[str] = (),
        last: Iterable[str] = (),
        host: Path | None = None,
    ) -> str:
        path = f"{self._layout.folder}/"
        gaps = re.finditer(r"( +)(?=([^ /]*/?))", path)
        return render(
            "compiler-launcher.sh",
            program=program,
            splits=[(path[: gap.start()], gap[1], gap[2]) for gap in gaps],
            dropped=list(dropped),
            host=host,
            last=shlex.join(last),
        )

    def _headers(self) -> dict[str, Path]:
        """The runtime's must be nvcc's own; the libraries' are those of what the stack loads."""
        beside_cudnn = (each.parent for each in self._sources.cudnn.cudnn_folders())
        places = [(each / "include", "cudnn*.h") for each in beside_cudnn]
        homes = [self._files, *libraries.wheel_folders(self._layout)]
        places += [(each / "include", "*") for each in homes]
        places.append((self._tools / "include", "crypt.h"))
        # cuDNN's debs, and cuBLAS 10, put theirs where conda's gcc does not look.
        for name, path in self._found.items():
            if path.parent in SYSTEM_LIBRARY_FOLDERS:
                pattern = f"{name.removeprefix('lib').partition('.')[0]}*.h"
                places += [(_SYSTEM_HEADERS / part, pattern) for part in ("", path.parent.name)]
        found: dict[str, Path] = {}
        for folder, pattern in places:
            for path in sorted(folder.glob(pattern)):
                if not path.name.startswith("__init__") and path.name != "__pycache__":
                    found.setdefault(path.name, path)
        return found

    def _libraries(self) -> dict[str, Path]:
        """With the names that the linker asks for, which wheels lack."""
        shared = self._other_libraries() | dict(self._found)
        own = library_folders(self._files)
        found = {
            p.name: p for folder in own for kind in ("*.a", "stubs") for p in folder.glob(kind)
        }
        for name in sorted(shared, key=lambda name: name in self._found):
            found[f"{name.partition('.so.')[0]}.so"] = shared[name]
        return found | shared

    def _other_libraries(self) -> dict[str, Path]:
        """Never a second version of one that the stack loads."""
        loaded = {name.partition(".so.")[0] for name in self._found}
        own = cuda_libraries_in(library_folders(self._files))
        return {name: own[name] for name in own if name.partition(".so.")[0] not in loaded}
