"""A requirements.txt, for those who have only pip or uv."""

from collections.abc import Iterator
from dataclasses import replace

from gpusetup.base.credentials import without_secrets
from gpusetup.base.errors import BadInput
from gpusetup.base.units import listed
from gpusetup.base.versions import release_of
from gpusetup.catalog.conda_wishes import wishes_of
from gpusetup.export.document import Export, render
from gpusetup.install.builds.wanted import DIGEST_MARK
from gpusetup.install.current.recipe import as_it_is_now, choose_installed
from gpusetup.install.fitness import fit_notes, require_fit
from gpusetup.install.layout import Layout
from gpusetup.install.request import Request
from gpusetup.install.stack_record import planned_stack
from gpusetup.model.lock import WHEELS, LockPart
from gpusetup.model.profile import Python
from gpusetup.records.recipe import Recipe


def export_requirements(request: Request, source: str | None) -> Export:
    _check(request, source)
    choice, notes = choose_installed(replace(request, scope=request.scope or "user")), []
    profile = choice.recipe.profile
    if profile.python is None:
        raise BadInput(
            f"{profile.name} has no Python, so it has no requirements.", "Choose another format."
        )
    if request.other_machine:
        notes = fit_notes(require_fit(profile, request), profile)
    current = as_it_is_now(choice, request.sources)
    recipe = current.recipe
    python, wheels = recipe.whole_profile.python, recipe.lock.parts[WHEELS]
    assert python
    sources = [entry.partition(DIGEST_MARK)[0] for entry in python.from_source] + [*python.local]
    lacking, stack = list(_beyond_pip(recipe)), planned_stack(Layout(recipe, choice.folder))
    written = render(
        "requirements.txt",
        stack,
        python=release_of(python.version),
        lacking=lacking,
        options=list(_index_options(python, wheels)),
        files=wheels.files,
        unlocked=wheels.unlocked,
        sources=sources,
        built=[file.name for file in wheels.files if file.build],
        with_hashes=not (wheels.unlocked or sources),
    )
    text = without_secrets(written)
    notes += [*profile.notes, *current.notes]
    notes += [f"warning: pip cannot bring {what}." for what in lacking]
    if "file://" in text:
        notes.append("warning: it names files of this machine, which another must have too.")
    if text != written:
        notes.append("warning: a login or token was left out of an address. Put it in ~/.netrc.")
    return Export(stack, text, notes=notes)


def _check(request: Request, source: str | None) -> None:
    given = {
        "--source": source is not None,
        "--mirror": request.sources.mirror,
        "--all-users": request.all_users,
        "--keep-old": request.keep_old,
        "--with-driver": request.with_driver,
    }
    if unused := [option for option, value in given.items() if value]:
        raise BadInput(f"A list for pip has no use for {listed(unused)}.", "Leave that out.")


def _beyond_pip(recipe: Recipe) -> Iterator[str]:
    profile = recipe.whole_profile
    cuda, cudnn, framework = profile.cuda, profile.cudnn, profile.framework
    if cuda and not cuda.in_wheels:
        yield f"CUDA {cuda.release}" + (f" and cuDNN {cudnn.version}" if cudnn else "")
    if cuda and cuda.nvcc:
        yield f"nvcc for CUDA {cuda.release}, and a g++ that it accepts"
    there = {file.name for file in recipe.lock.files("conda")}
    if names := [wish.name for wish in wishes_of(profile, recipe.lock) if wish.name in there]:
        yield f"these from conda-forge: {listed(names, len(names))}"
    if profile.environment:
        yield f"the variables {listed(profile.environment, len(profile.environment))}"
    if framework and framework.interface:
        yield f"the interface of version {framework.interface}"


def _index_options(python: Python, wheels: LockPart) -> Iterator[str]:
    """The usual index stays in play where some file is from there."""
    named = python.sources
    stands_alone = named.replaces_default and all(file.private for file in wheels.files)
    main = named.index_url if stands_alone else None
    if stands_alone:
        yield "--no-index" if named.no_index else f"--index-url {main}"
    others = (python.index, named.index_url, *named.extra_index_urls, *named.tied.values())
    for url in dict.fromkeys(filter(None, () if named.no_index else others)):
        yield from [f"--extra-index-url {url}"] if url != main else []
    yield from (f"--find-links {url}" for url in named.find_links)
