#!/usr/bin/env python3
"""Installs profiles with --nvcc in a temporary home, and builds with each as a user would.

Every build starts from the stack's bare interpreter, with another CUDA_HOME and with compilers on
PATH that only fail. It needs the network, and no GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from gpusetup.base.versions import older

KERNEL = """
#include <cublas_v2.h>
#include <cub/cub.cuh>
#include <cuda.h>
#include <cudnn.h>
#include <curand_kernel.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nvrtc.h>
#include <thrust/complex.h>

__global__ void twice(float *x) { x[threadIdx.x] *= 2; }

extern "C" int versions() {
  int major, minor, random;
  nvrtcVersion(&major, &minor);
  curandGetVersion(&random);
  volatile auto linked = cudnnGetVersion; // a call would need the driver
  return linked && random > 0 ? major : 0;
}
"""
BINDING = """
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

extern "C" int versions();

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("versions", [] { return versions(); });
  module.def("twice", [](torch::Tensor x) { return x * 2; });
}
"""
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

libraries = ["cublas", "cudnn", "curand", "nvrtc"]
module = CUDAExtension("proven", ["binding.cu", "kernel.cu", "host.cpp"], libraries=libraries)
setup(name="proven", version="1", ext_modules=[module], cmdclass={"build_ext": BuildExtension})
"""
USE = """
import torch, proven
assert proven.twice(torch.ones(1)).item() == 2
assert proven.versions() == int(torch.version.cuda.split(".")[0])
print(proven.__file__)
"""
LOAD = """
import torch
from torch.utils.cpp_extension import load
libraries = ["-lcudnn", "-lcurand", "-lnvrtc"]
module = load("loaded", ["binding.cpp", "kernel.cu"], extra_ldflags=libraries)
assert module.twice(torch.ones(1)).item() == 2 and module.versions()
"""
COMPILE = "import torch; assert torch.compile(lambda x: x.sin() + 1)(torch.zeros(8)).sum() == 8"
# What Triton builds on its first use of a GPU, by the command that it uses.
TRITON = """
import os, pathlib, subprocess, sysconfig, triton
folder = pathlib.Path(triton.__file__).parent
source = next(each for each in folder.rglob("*.c") if "PyInit_cuda_utils" in each.read_text())
headers = [next(folder.rglob("cuda.h")).parent, sysconfig.get_paths()["include"]]
options = ["-O3", "-shared", "-fPIC", "-lcuda", "-L/usr/lib/x86_64-linux-gnu", "-o", "driver.so"]
subprocess.run([os.environ["CC"], source, *options, *(f"-I{h}" for h in headers)], check=True)
"""
PROGRAM = """
import subprocess
libraries = ["-lcudnn", "-lcurand", "-lnvrtc"]
subprocess.run(["nvcc", "kernel.cu", "main.cpp", "-o", "program", *libraries], check=True)
subprocess.run(["./program"], check=True)
"""
SOURCES = {
    "kernel.cu": KERNEL,
    "binding.cu": BINDING,
    "binding.cpp": BINDING,
    "host.cpp": "#include <cuda_runtime.h>\n",
    "main.cpp": 'extern "C" int versions();\nint main() { return !versions(); }\n',
    "setup.py": SETUP,
}


class Trial:
    def __init__(self, profile: str, home: Path) -> None:
        install = ["install", "--user", "--yes", "--nvcc", "--json", "--profile", profile]
        environment = os.environ | {"HOME": str(home), "XDG_DATA_HOME": str(home / "data")}
        environment["XDG_STATE_HOME"] = str(home / "state")
        result = json.loads(run([sys.executable, "-m", "gpusetup", *install], home, environment))
        self.python = Path(result["python"])
        self.version = result["versions"]["framework"]
        self.stack = self.python.parents[2]
        self.folder = Path(tempfile.mkdtemp(dir=home))
        for name, text in SOURCES.items():
            (self.folder / name).write_text(text)
        other = self.folder / "other"
        (other / "bin").mkdir(parents=True)
        for name in ("nvcc", "gcc", "g++", "cc", "c++", "as", "ld", "ninja"):
            (other / "bin" / name).write_text('#!/bin/sh\necho "wrong: $0" >&2; exit 1\n')
            (other / "bin" / name).chmod(0o755)
        self.environment = {
            "HOME": str(self.folder),
            "PATH": f"{other}/bin:/usr/bin:/bin",
            "CUDA_HOME": str(other),
            "CC": f"{other}/bin/gcc",
            "TORCH_CUDA_ARCH_LIST": "8.9",
            "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "inductor"),
        }

    def run(self, *command: str | Path) -> str:
        return run(list(command), self.folder, self.environment)

    def checks(self) -> dict[str, Callable[[], object]]:
        codes = {"nvcc": PROGRAM}
        if has_torch := any(self.stack.glob("env/lib/*/site-packages/torch")):
            codes["load"] = LOAD
        if has_torch and not older(self.version, "2.1"):
            codes |= {"torch.compile": COMPILE, "triton": TRITON}
        checks: dict[str, Callable[[], object]] = {"pip": self.pip} if has_torch else {}
        return checks | {name: partial(self.run, self.python, "-c", codes[name]) for name in codes}

    def pip(self) -> None:
        self.run(self.python, "-m", "pip", "install", "--no-build-isolation", "--no-index", ".")
        module = self.run(self.python, "-c", USE).splitlines()[-1]
        if "sm_89" not in self.run(self.stack / "cuda/bin/cuobjdump", "--list-elf", module):
            raise RuntimeError("the module has no code for sm_89")
        if str(self.stack) in self.run(self.stack / "cuda/host/bin/readelf", "--dynamic", module):
            raise RuntimeError("the module looks for libraries in the stack that built it")


def run(command: list[str | Path], folder: Path, environment: dict[str, str]) -> str:
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError((done.stdout + done.stderr)[-6000:])
    return done.stdout


def prove(profile: str, home: Path, only: list[str] | None) -> bool:
    passed = True
    try:
        checks = Trial(profile, home).checks()
    except RuntimeError as error:
        print(f"{profile}: install FAILED\n{error}", flush=True)
        return False
    for name, check in checks.items():
        if only and name not in only:
            continue
        start = time.monotonic()
        try:
            check()
            print(f"{profile}: {name} passed in {time.monotonic() - start:.0f} s", flush=True)
        except RuntimeError as error:
            print(f"{profile}: {name} FAILED\n{error}", flush=True)
            passed = False
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", nargs="+", metavar="PROFILE")
    parser.add_argument("--home", default="my home", help="the name of the temporary home")
    parser.add_argument("--only", action="append", metavar="CHECK", help="such as pip or load")
    arguments = parser.parse_args()
    results = []
    for profile in arguments.profiles:
        with tempfile.TemporaryDirectory() as scratch:
            (home := Path(scratch, arguments.home)).mkdir()
            results.append(prove(profile, home, arguments.only))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
