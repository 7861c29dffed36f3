"""Compiles a framework's bytecode while CUDA arrives. The proof would spend seconds on it."""

import os
import shutil
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from gpusetup.base import folders
from gpusetup.base.programs import Command, start_program
from gpusetup.fetch import conda_packages, unpacked_wheels
from gpusetup.fetch.unpacking import unpacks
from gpusetup.model.artifact import Artifact

PROBE = Path(__file__).parent / "probes/bytecode.py"
PROCESSES = min(len(os.sched_getaffinity(0)), 4)
TIME_LIMIT = 300


class EarlyBytecode:
    """It only saves time, so whatever fails here is left to the first import."""

    def __init__(self, module: str, python: Artifact, wheels: list[Artifact]) -> None:
        self._module, self._python = module, python
        self._wheels = [each for each in wheels if unpacks(each) and not each.is_cuda]
        self._once = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], str] | None = None

    def start_if_among(self, unpacked: set[Artifact]) -> None:
        """Any thread may call it."""
        if {self._python, *self._wheels} <= unpacked and self._once.acquire(blocking=False):
            self._start()

    def _start(self) -> None:
        """With the cache's copy of Python, which needs none of its libraries for this."""
        tops = list(map(unpacked_wheels.files_of, self._wheels))
        sites = [*tops, *(site for top in tops for site in top.glob("*.data/p*lib"))]
        python = conda_packages.folder_of(self._python) / "bin/python"
        target = tempfile.mkdtemp(dir=folders.cache(), prefix="unpack-")
        try:
            command: Command = [python, "-ISB", PROBE, str(PROCESSES), self._module, target, *sites]
            self._running = start_program(command, {"LANG": "C.UTF-8"}), target
        except OSError:
            os.rmdir(target)

    def move_into(self, site_packages: Path) -> None:
        """Python takes it for its own, as linked and copied sources keep their size and mtime."""
        if self._running is None:
            return
        process, target = self._running
        with suppress(subprocess.TimeoutExpired):
            process.wait(TIME_LIMIT)
            for folder in list(Path(target).rglob("__pycache__")):
                place = site_packages / folder.relative_to(target)
                if place.parent.is_dir() and not place.exists():
                    shutil.move(folder, place)

    def close(self) -> None:
        if self._running:
            process, target = self._running
            if process.poll() is None:
                process.kill()
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            shutil.rmtree(target, ignore_errors=True)
