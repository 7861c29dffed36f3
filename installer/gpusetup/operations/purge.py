"""`purge`: removes the system's CUDA and cuDNN, whatever installed them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gpusetup.base.activity import waiting
from gpusetup.operations.consent import Consent
from gpusetup.purge.selection import Selection
from gpusetup.purge.step import PurgeStep
from gpusetup.transaction.interrupted import has_interrupted_run


@dataclass(frozen=True)
class PurgeOutcome:
    step: PurgeStep
    changed: bool = False
    interrupted: bool = False  # an earlier run has yet to be recovered, which may change the plan
    backup_size: int = 0
    notes: list[str] = field(default_factory=list)


def preview_purge(selection: Selection, permanent: bool) -> PurgeOutcome:
    return PurgeOutcome(_planned(selection, permanent), interrupted=has_interrupted_run())


def purge(
    selection: Selection, permanent: bool, consent: Consent, show: Callable[[PurgeStep], None]
) -> PurgeOutcome:
    preview = preview_purge(selection, permanent)
    if not (preview.interrupted or preview.step.needed):
        return preview

    from gpusetup.purge.backups import backup_size
    from gpusetup.transaction.runner import locked

    with locked() as runner:
        step = _planned(selection, permanent) if runner.recovered else preview.step
        if not step.needed:
            return PurgeOutcome(step, notes=runner.take_notes())
        show(step)
        consent.require(
            "Remove all this for good?" if permanent else "Remove all this?", removes=True
        )
        notes = runner.apply([step], {"action": "purge", "undoable": not permanent})
        with waiting("Measuring the backup"):
            size = 0 if permanent else backup_size(runner, step.needs_root)
    return PurgeOutcome(step, changed=True, backup_size=size, notes=notes)


def _planned(selection: Selection, permanent: bool) -> PurgeStep:
    step = PurgeStep(selection, permanent)
    with waiting("Looking for CUDA and cuDNN"):
        _ = step.needed
    return step
