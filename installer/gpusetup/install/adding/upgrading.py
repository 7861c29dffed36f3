"""`upgrade`: newer versions in one stack, or its packages in a stack of another release."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpusetup.base import folders
from gpusetup.base.errors import BadInput, Refused
from gpusetup.base.units import listed
from gpusetup.catalog import names
from gpusetup.catalog.added_packages import without_named
from gpusetup.catalog.ecosystem import carried
from gpusetup.catalog.loading import with_ptxas, without_cuda
from gpusetup.catalog.pylock import Resolution
from gpusetup.catalog.requirement import names_in, parse
from gpusetup.catalog.select import select_profile
from gpusetup.install.adding.changes import Changing, NewRecipe
from gpusetup.install.adding.relocking import resolve_again, with_wheels
from gpusetup.install.builds.folder import SourceFolder
from gpusetup.install.choosing import Choice, resolved, with_stored_lock
from gpusetup.install.current.recipe import as_it_is_now
from gpusetup.install.fitness import require_fit
from gpusetup.install.package_steps import PackageChange
from gpusetup.model.additions import AddedSource, Additions
from gpusetup.model.lock import WHEELS, Lock
from gpusetup.model.profile import Profile
from gpusetup.records import stacks
from gpusetup.records.recipe import Recipe, read_recipe
from gpusetup.records.user_packages import users_packages


def upgraded(changing: Changing, words: Sequence[str]) -> NewRecipe:
    """A package that is named also loses the bound that it was added with."""
    before, stack = changing.recipe, changing.stack
    named = list(map(changing.known_name, words))
    asked = {each.name: each for each in _from_an_index(before)}
    notes: list[str] = []
    if built := [name for name in named if name in {s.name for s in before.added.sources}]:
        raise BadInput(f"{listed(built)} is not from an index.", "`gpusetup add` builds it again.")
    changing.require_outside_framework(named)
    freed = [
        str(_unbounded(asked[n]) if n in asked else n)
        for n in named
        if n in asked or n not in changing.locked
    ]
    packages = (*without_named(before.added.packages, names_in(freed)), *freed)
    is_reordered = set(packages) == set(before.added.packages)
    added = before.added if is_reordered else replace(before.added, packages=packages)
    chosen = (text.partition("==")[0] for text in before.added.versions)
    free = set(named) or {*asked, *changing.dependencies.reached_from(asked).intersection(chosen)}
    if not named:
        notes += _what_stays(changing, list(asked.values()))
    recipe = replace(before, added=added)
    if free:
        wheels = resolve_again(recipe, changing.present, free, changing.request.sources.offline)
        if freed or set(wheels.files) != set(before.lock.files(WHEELS)):
            recipe = with_wheels(recipe, before, wheels)
    moved = (f.name for f in recipe.lock.files(WHEELS) if f not in before.lock.files(WHEELS))
    change = PackageChange(tuple(name for name in moved if name in (*asked, *named)))
    return NewRecipe(f"Upgrade the packages of {stack.name}", recipe, change, tuple(notes))


def carried_to(changing: Changing, text: str) -> NewRecipe:
    stack, request = changing.stack, changing.request
    profile = _next_profile(changing, text)
    require_fit(profile, request)
    current = as_it_is_now(Choice(changing.recipe, stack.folder, ""), request.sources)
    old, folder = current.recipe, stack.folder.with_name(profile.name)
    scope = old.scope if profile.cuda and not profile.cuda.in_wheels else "user"
    there = read_recipe(folder) or Recipe(profile, Lock(), scope)
    has_nvcc = bool(profile.cuda and (cuda := old.whole_profile.cuda) and cuda.nvcc)
    base = replace(there, kernel=there.kernel or old.kernel, nvcc=there.nvcc or has_nvcc)
    base = replace(base, build_for=tuple(dict.fromkeys((*there.build_for, *old.build_for))))
    base = with_stored_lock(base, Lock({**old.lock.parts, **there.lock.parts}))
    base = resolved(Choice(base, folder, ""), request.sources.offline).recipe
    notes = [note for note in current.notes if note.startswith("warning")]
    wanted, sources = _to_carry(old, profile, notes)
    recipe = base
    if wanted or sources:
        recipe = _with_carried(replace(changing, recipe=base), wanted, sources, notes)
    added = (*names_in(recipe.added.packages), *(each.name for each in recipe.added.sources))
    title = f"Carry {listed(added) or 'nothing'} from {stack.name} to {profile.name}"
    return NewRecipe(title, recipe, PackageChange(added), tuple(notes), folder)


def _next_profile(changing: Changing, text: str) -> Profile:
    old, name = changing.recipe.profile, changing.stack.name
    if old.source and stacks.is_project(old.source):
        raise Refused(
            f"{name} is a project's stack, which moves with its project.",
            f"gpusetup install --for {folders.tilde(old.source)} --profile {text}",
        )
    new = with_ptxas(select_profile(text, changing.request.target))
    new = new if old.cuda or not new.python else without_cuda(new)
    if new.python is None:
        raise BadInput(f"{new.name} is CUDA alone, with no Python for packages.")
    if new.name == name:
        raise BadInput(f"The stack is {name} already.", "Without --to, its packages are upgraded.")
    if old.framework and new.framework and old.framework.name != new.framework.name:
        hint = f"Install {new.name} by itself, and add what it needs."
        raise BadInput(f"{name} has {old.framework.kind.title}, and {new.name} does not.", hint)
    if names.is_reserved(name) or new.source:
        return new
    assert old.python, "a stack with no Python is refused earlier"
    # What the user's own file says beside versions goes along, in a stack of its own.
    keys = ("sources", "overrides", "local", "imports", "import_packages", "from_source")
    python = replace(new.python, **{key: getattr(old.python, key) for key in keys})
    environment = {**new.environment, **old.environment}
    label = f"{name}-{new.name}"
    return replace(new, name=label, python=python, conda=old.conda, environment=environment)


def _to_carry(
    old: Recipe, new: Profile, notes: list[str]
) -> tuple[list[Requirement], list[AddedSource]]:
    assert old.profile.python and new.python
    own = () if new.source else without_named(old.profile.python.packages, old.added.removed)
    found = {each.name: each for each in map(parse, (*own, *old.added.packages)) if each}
    wanted = []
    for each in found.values():
        if each.url and each.url.endswith(".whl") and not each.url.endswith("-none-any.whl"):
            notes.append(f"warning: left out {each}, which was compiled for the old stack.")
        elif each.name not in {source.name for source in old.added.sources}:
            wanted.append(each)
    for source in old.added.editable:
        place = folders.tilde(SourceFolder.named(source.location).path)
        notes.append(
            f"warning: both stacks import from {place}, which is compiled for the new one."
        )
    return wanted, list(old.added.sources)


def _with_carried(
    moving: Changing, wanted: list[Requirement], sources: list[AddedSource], notes: list[str]
) -> Recipe:
    """Their bounds hold where the new release allows them."""
    base = moving.recipe
    wanted = [Requirement(carried(str(each), base.whole_profile)) for each in wanted]
    bounds, plain = [each for each in wanted if each.specifier], map(_unbounded, wanted)
    packages = [text for each in plain for text in moving.fitted(str(each), notes)]
    names_now = {*(each.name for each in map(parse, packages) if each), *(s.name for s in sources)}
    added = Additions(
        (*without_named(base.added.packages, names_now), *packages),
        base.added.removed,
        (*(each for each in base.added.sources if each.name not in names_now), *sources),
        base.added.versions,
    )
    recipe = replace(base, added=added)
    present = {file.name: file.version for file in base.lock.files(WHEELS)}
    offline, preferred = moving.request.sources.offline, [f"{b.name}{b.specifier}" for b in bounds]
    wheels = resolve_again(recipe, present, names_now - present.keys(), offline, preferred)
    kept = list(map(str, _still_met(bounds, wheels)))
    added = replace(added, packages=(*without_named(added.packages, names_in(kept)), *kept))
    return with_wheels(replace(recipe, added=added), base, wheels)


def _still_met(bounds: Sequence[Requirement], wheels: Resolution) -> Iterator[Requirement]:
    versions = {file.name: file.version for file in wheels.files}
    return (
        b for b in bounds if b.name in versions and b.specifier.contains(versions[b.name], True)
    )


def _from_an_index(recipe: Recipe) -> list[Requirement]:
    """A project's own packages are of its day, and stay."""
    python, source = recipe.whole_profile.python, recipe.profile.source
    assert python, "a stack with no Python is refused earlier"
    texts = recipe.added.packages if source and stacks.is_project(source) else python.packages
    return [each for each in map(parse, texts) if each and not each.url]


def _what_stays(changing: Changing, asked: Sequence[Requirement]) -> Iterator[str]:
    if capped := [e for e in asked if any(s.operator[0] in "<=~" for s in e.specifier)]:
        yield f"Held by their bounds: {listed(capped)}. `gpusetup upgrade NAME` lifts one."
    if theirs := users_packages(changing.stack.folder / "env").keys() - changing.locked.keys():
        yield f"What pip installed stays unless you name it: {listed(sorted(theirs))}."
    if not asked:
        yield "Nothing was added from an index. --to NAME moves the stack to another release."


def _unbounded(requirement: Requirement) -> Requirement:
    plain = Requirement(str(requirement))
    plain.specifier = SpecifierSet()
    return plain
