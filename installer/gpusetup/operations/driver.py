"""`driver install`: the distribution's packaged NVIDIA driver."""

from collections.abc import Callable

from gpusetup.base.activity import waiting
from gpusetup.driver.step import DriverStep
from gpusetup.operations.consent import Consent
from gpusetup.transaction.interrupted import has_interrupted_run
from gpusetup.transaction.runner import locked


def set_up_driver(
    step: DriverStep, consent: Consent, show: Callable[[DriverStep], None]
) -> list[str] | None:
    """Returns the closing notes, or None where a driver is there already."""
    if has_interrupted_run():
        with locked():
            pass  # taking the lock recovers that run
    with waiting("Looking for the driver's packages"):
        if not step.needed:
            return None
    show(step)
    consent.require("Switch?" if step.going else "Install it?", removes=bool(step.going))
    with locked() as runner:
        return runner.apply([step], {"action": "driver install"})
