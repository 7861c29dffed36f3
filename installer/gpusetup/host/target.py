"""The machine that a stack must fit: this one, or the one that the options describe."""

import re

from gpusetup.base.errors import BadInput
from gpusetup.host import driver, gpus, system
from gpusetup.model.gpu_names import capability_of
from gpusetup.model.target import Target


def target_for(gpu: str | None = None, driver_version: str | None = None) -> Target:
    if driver_version is not None and not re.fullmatch(r"\d{3}(\.\d+){0,2}", driver_version):
        raise BadInput(
            f"--driver-version {driver_version} is not a driver's version.",
            "Give it as nvidia-smi prints it after 'Driver Version', such as 535.104.05 or 535.",
        )
    if gpu is not None:
        # This machine's driver says nothing about another machine's.
        names = [name.strip() for name in gpu.split(",")]
        capabilities = list(map(capability_of, names))
    else:
        found = gpus.find_gpus()
        names = [card.name for card in found]
        capabilities = [card.capability for card in found if card.capability]
        driver_version = driver_version or (driver.driver_version() if found else None)
    return Target(
        capabilities=tuple(dict.fromkeys(capabilities)),
        gpu_names=tuple(dict.fromkeys(names)),
        driver=driver_version,
        glibc=system.glibc(),
        architecture=system.architecture(),
    )
