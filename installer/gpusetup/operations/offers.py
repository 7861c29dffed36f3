"""`install` as the command runs it: where it cannot go on, a person is offered another way."""

from contextlib import suppress
from dataclasses import replace

from gpusetup.base import log
from gpusetup.base.errors import BadInput, Failure, Unreachable
from gpusetup.install.fitness import DoesNotFit
from gpusetup.install.request import Request
from gpusetup.operations.consent import Consent
from gpusetup.operations.install import Outcome, install, make_plan


def install_with_offers(request: Request, consent: Consent) -> Outcome:
    consent = replace(consent, may_purge=request.scope == "system")
    try:
        return install(request, consent)
    except (DoesNotFit, Unreachable) as failure:
        if isinstance(failure, Unreachable) and _can_do_without_nvcc(request):
            return _without_nvcc(request, consent, failure)
        offer = _offer(failure, request) if consent.is_interactive else None
        if offer is None or not consent.ask(f"{failure.message}\n{offer[0]}", default=True):
            raise
    return install(offer[1], consent)


def _can_do_without_nvcc(request: Request) -> bool:
    """Where only the project's files have asked for it, and only it is from NVIDIA's host."""
    if request.project is None or request.nvcc or request.no_nvcc:
        return False
    with suppress(BadInput):  # something that was added needs it
        without = replace(request, no_nvcc=True)
        return _needs_nvidias_host(request) and not _needs_nvidias_host(without)
    return False


def _without_nvcc(request: Request, consent: Consent, failure: Failure) -> Outcome:
    log.say(f"warning: {failure.message}\nGoing on without nvcc.")
    outcome = install(replace(request, no_nvcc=True), consent)
    outcome.notes.append(
        "warning: the stack has no nvcc, as NVIDIA's runfile could not be fetched. Install again "
        "with --mirror URL or --from DIR, or once that host can be reached."
    )
    return outcome


def _offer(failure: Failure, request: Request) -> tuple[str, Request] | None:
    if isinstance(failure, DoesNotFit):
        if not (request.project and failure.nearest):
            return None
        question = f"Move the project to {failure.nearest}, the nearest release that fits?"
        return question, replace(request, profile=failure.nearest)
    as_user = replace(request, scope="user")
    if _needs_nvidias_host(as_user) or not _needs_nvidias_host(request):
        return None
    return "Go on with --user, which needs no file from NVIDIA's host?", as_user


def _needs_nvidias_host(request: Request) -> bool:
    steps = make_plan(request).pending
    return any(artifact.kind == "nvidia" for step in steps for artifact in step.artifacts())
