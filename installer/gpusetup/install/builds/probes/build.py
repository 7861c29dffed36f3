"""Runs in a stack's interpreter, in a project's folder: calls its build backend (PEP 517, 660).

usage: build.py requires|metadata|build wheel|editable FOLDER BACKEND [BACKEND_PATH]...
       build.py setup ARGUMENT...
The result is left in FOLDER: requires.json, metadata/, or a wheel.
"""

import importlib
import json
import os
import re
import runpy
import subprocess
import sys
import sysconfig

COMMAND_LINES = r"CC|CXX|OPT|\w*FLAGS\w*|\w*LD\w*SHARED"
# With this, a module can be imported before PyTorch is.
TO_TORCH = " -Wl,-rpath,$ORIGIN/torch/lib:$ORIGIN/../torch/lib"


def adapt_compiler_flags():  # type: () -> None
    """conda's Python has its folder in them as it is, which a space or a quote breaks."""
    has_torch = os.path.isdir(sysconfig.get_path("platlib") + "/torch/lib")
    quoted = re.sub(r"""([\s'"\\])""", r"\\\1", sys.base_prefix)
    tables = [sysconfig.get_config_vars()]
    # distutils reads them again from this module.
    tables += [m.build_time_vars for n, m in sys.modules.items() if n.startswith("_sysconfigdata")]
    for table in tables:
        for name, value in table.items():
            if isinstance(value, str) and re.fullmatch(COMMAND_LINES, name):
                table[name] = value.replace(sys.base_prefix, quoted)
                if has_torch and name.endswith("SHARED") and TO_TORCH not in value:
                    table[name] += TO_TORCH


def run_setup_py(arguments):  # type: (list[str]) -> None
    """As pip does, with setuptools' commands also for one that knows only distutils."""
    setuptools = importlib.import_module("setuptools")
    sys.argv[:] = ["setup.py", *arguments]
    sys.path.insert(0, os.getcwd())
    if os.path.exists("setup.py"):
        runpy.run_path(os.path.abspath("setup.py"), run_name="__main__")
    else:
        setuptools.setup()


def load(name):  # type: (str) -> object
    module, _, attributes = name.partition(":")
    found = importlib.import_module(module)  # type: object
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute)
    return found


def is_early_setuptools(name):  # type: (str) -> bool
    """Before 64, it has no hooks for editable wheels; before 40.8, hardly any."""
    if not name.startswith("setuptools."):
        return False
    return int(importlib.import_module("setuptools").__version__.split(".")[0]) < 64


def build_with_setup_py(kind, folder):  # type: (str, str) -> None
    """For `editable`, the caller replaces the wheel's modules by the way to their source."""
    setup = [sys.executable, __file__, "setup", "build", "--build-base", folder + "/build"]
    setup += ["--executable", "python"]  # the mark by which an installer knows a script to adapt
    commands = [["bdist_wheel", "--dist-dir", folder]]
    if kind == "editable":
        commands.insert(0, ["build_ext", "--inplace"])
        open(folder + "/not-editable", "w").close()
    for command in commands:
        status = subprocess.call(setup + command)
        if status != 0:
            sys.exit(status)


def write_metadata(backend, folder):  # type: (object, str) -> None
    os.makedirs(folder, exist_ok=True)
    if backend is None:
        run_setup_py(["egg_info", "--egg-base", folder])
    elif hasattr(backend, "prepare_metadata_for_build_wheel"):
        backend.prepare_metadata_for_build_wheel(folder)


def main():  # type: () -> None
    del sys.path[0]
    adapt_compiler_flags()
    if sys.argv[1] == "setup":
        run_setup_py(sys.argv[2:])
        return
    action, kind, folder, name = sys.argv[1:5]
    sys.path[:0] = [os.path.abspath(path) for path in sys.argv[5:]]
    backend = None if is_early_setuptools(name) else load(name)
    if backend and kind == "editable" and not hasattr(backend, "build_editable"):
        kind = "wheel"
        open(folder + "/copied", "w").close()
    if action == "requires":
        hook = getattr(backend, "get_requires_for_build_" + kind, list)
        requires = hook() if backend else ["wheel"]  # type: list[str]
        with open(folder + "/requires.json", "w") as file:
            json.dump(requires, file)
    elif action == "metadata":
        write_metadata(backend, folder + "/metadata")
    elif backend is None:
        build_with_setup_py(kind, folder)
    else:
        getattr(backend, "build_" + kind)(folder)


if __name__ == "__main__":
    main()
