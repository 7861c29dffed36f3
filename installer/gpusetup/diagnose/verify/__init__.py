"""Proof by computation that a GPU, and a framework on it, work."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from gpusetup.diagnose.verify.free_gpus import FreeGpu, find_free_gpus, showing_only
from gpusetup.diagnose.verify.running import Check, Probe, skipped
from gpusetup.host import nvidia_smi
from gpusetup.model.frameworks import KINDS

__all__ = ["Check", "driver_probe", "framework_checks", "framework_probe", "gpu_checks"]

TIME_LIMIT = 300.0  # for each check; a first import from a network disk can take minutes
# What an install ends with: enough to train a model.
BASIC_COMPUTATIONS = ("matmul", "convolution", "compiled", "training")
COMPUTATIONS = (*BASIC_COMPUTATIONS, "fft", "solve")
ALL_REDUCE = "all-reduce"


def gpu_checks(
    python: Path | None,
    framework: str | None,
    environment: Mapping[str, str],
    time_limit: float = TIME_LIMIT,
    unfit: Collection[str] = (),
) -> list[Check]:
    """The driver's checks, then the basic ones of `framework` (as it is imported) in `python`.

    A GPU whose compute capability is in `unfit` is the framework's last choice.
    """
    checks = driver_checks(environment, time_limit)
    if python and framework:
        on_gpu = FrameworkOnGpu(python, framework, environment, time_limit, unfit)
        checks += on_gpu.checks(gpu_count(checks), BASIC_COMPUTATIONS)
    return checks


def driver_probe(environment: Mapping[str, str], time_limit: float) -> Probe:
    limit = min(time_limit, nvidia_smi.time_limit())
    return Probe((sys.executable, "-I", "-S"), "on_driver", environment, limit)


def driver_checks(environment: Mapping[str, str], time_limit: float) -> list[Check]:
    probe = driver_probe(environment, time_limit)
    [driver] = probe.run(["driver"])
    if driver.status != "passed":
        return [driver, *skipped(["kernel-0"], "no usable GPU")]
    gpus = range(gpu_count([driver]))
    kernels = [f"kernel-{gpu}" for gpu in gpus]
    copies = [f"copy-{first}-{second}" for first, second in combinations(gpus, 2)]
    return [driver, *probe.run([*kernels, *copies])]


def gpu_count(driver: Sequence[Check]) -> int:
    """From the result of `driver_checks`."""
    return int(driver[0].detail.split()[0]) if driver[0].status == "passed" else 0


def framework_probe(
    python: Path, framework: str, environment: Mapping[str, str], device: str, time_limit: float
) -> Probe:
    if kind := KINDS.get(framework):  # else a package such as CuPy, which stands in for one
        environment = {**kind.sharing_gpu, **environment, **kind.for_checks}
    return Probe((python,), "on_framework", environment, time_limit, (framework, device))


def framework_checks(
    python: Path,
    framework: str,
    environment: Mapping[str, str],
    device: str | None,
    time_limit: float = TIME_LIMIT,
    computations: Sequence[str] = COMPUTATIONS,
) -> list[Check]:
    """`device` is "gpu" or "cpu". With none, only the import is tried."""
    probe = framework_probe(python, framework, environment, device or "cpu", time_limit)
    if device is None:
        return probe.run(["import"]) + skipped(["device", *computations], "no usable GPU")
    return probe.run(["import", "device", *computations], required=["import", "device"])


@dataclass(frozen=True)
class FrameworkOnGpu:
    """A framework's checks, on the emptiest GPU of a machine that others may be using."""

    python: Path
    framework: str
    environment: Mapping[str, str]
    time_limit: float
    unfit: Collection[str] = ()

    def checks(self, gpus: int, computations: Sequence[str]) -> list[Check]:
        """`computations` may end with ALL_REDUCE."""
        free, reasons = self._free(range(gpus))
        if not free:
            imported = self._probe(self.environment).run(["import"])
            reason = reasons[0] if reasons else "no usable GPU"
            return imported + skipped(["device", *computations], reason)
        best = min(free, key=lambda gpu: (gpu.capability in self.unfit, -gpu.free_bytes))
        checks = self._run(
            [best], ["import", "device", *(c for c in computations if c != ALL_REDUCE)]
        )
        if ALL_REDUCE not in computations:
            return checks
        # A card that only drives a screen takes no part in training.
        alike = [gpu for gpu in free if gpu.capability == best.capability]
        if checks[1].status != "passed":
            return checks + skipped([ALL_REDUCE], "`device` did not pass")
        if len(alike) < 2:
            return checks + skipped([ALL_REDUCE], "it needs two free GPUs of one kind")
        return checks + self._run(alike, [ALL_REDUCE])

    def _run(self, gpus: Sequence[FreeGpu], ids: Sequence[str]) -> list[Check]:
        probe = self._probe(showing_only(gpus, self.environment))
        checks = probe.run(ids, required=["import", "device"])
        failed = [check for check in checks if check.status == "failed" and check.id != "import"]
        # Somebody may have taken the GPU meanwhile, which a framework reports in many ways.
        taken = self._free([gpu.number for gpu in gpus])[1] if failed else []
        return [Check(c.id, "skipped", taken[0]) if taken and c in failed else c for c in checks]

    def _free(self, gpus: Sequence[int]) -> tuple[list[FreeGpu], list[str]]:
        return find_free_gpus(driver_probe(self.environment, self.time_limit), gpus)

    def _probe(self, environment: Mapping[str, str]) -> Probe:
        return framework_probe(self.python, self.framework, environment, "gpu", self.time_limit)
