"""Where a project says that its packages come from, put together as pip does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from gpusetup.base.errors import BadInput, redact
from gpusetup.base.units import listed
from gpusetup.catalog.requirement import names_in
from gpusetup.fetch import settings
from gpusetup.fetch.sources import checked_address
from gpusetup.fetch.variables import filled_in, variables_in
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.model.profile import PackageSources, Python
from gpusetup.projects.needs import Needs, SourceOption
from gpusetup.projects.readers.pip_options import NOT_FOLLOWED


def with_sources(
    python: Python, needs: Needs, framework_packages: Sequence[str] = ()
) -> tuple[Python, list[str]]:
    """Also what the plan is to say about them."""
    shared = [each for each in needs.source_options if not each.only_for]
    options = list(_beside_the_framework(shared, python))
    indexes = [each for each in options if each.name in ("--index-url", "--extra-index-url")]
    no_index = any(each.name == "--no-index" for each in options)
    last = max((n for n, each in enumerate(indexes) if each.name == "--index-url"), default=0)
    used = [] if no_index else indexes[last:]
    links = [each for each in options if each.name == "--find-links"]
    wanted = names_in(python.packages)
    ties = [
        each for each in needs.source_options if each.only_for in (*wanted, *framework_packages)
    ]
    for option in (*used, *links, *ties):
        _require_usable(option)
    if flat := next((each for each in ties if each.name == "--find-links"), None):
        raise BadInput(
            f"{flat.where}: {flat.only_for} is to come from a flat index alone, which gpusetup "
            "cannot keep to.",
            "Give the address of its wheel in tool.uv.sources.",
        )
    sources = PackageSources(
        index_url=next(iter(_values(used, "--index-url")), None),
        extra_index_urls=_values(used, "--extra-index-url"),
        find_links=_values(links, "--find-links"),
        no_index=no_index,
        in_order=any(each.wins for each in used if each.name == "--extra-index-url"),
    )
    if sources.replaces_default:
        kept = [name for name in dict.fromkeys(needs.from_conda) if name in wanted]
        sources = replace(sources, public=tuple(kept))
    notes = _notes(python.index, sources)
    if unused := [each.value for each in indexes if each.value not in sources.addresses]:
        why = "--no-index" if no_index else "a later --index-url"
        notes.append(f"Left out {listed(dict.fromkeys(unused))}, as pip does with {why}.")
    if ignored := [f"{o.name} {o.value}".strip() for o in options if o.name in NOT_FOLLOWED]:
        notes.append(f"Left out what gpusetup decides itself: {listed(dict.fromkeys(ignored))}.")
    notes += _trust_notes(_values(options, "--trusted-host"), sources)
    sources = replace(sources, tied={str(each.only_for): each.value for each in ties})
    notes += [f"{package} comes only from {index}." for package, index in sources.tied.items()]
    only = sources.addresses[0] if sources.addresses else ""
    is_one_more = sources == PackageSources(extra_index_urls=(only,)) and not variables_in(only)
    # That is what `index` means, and how the stacks that are installed have it.
    if is_one_more and python.index is None:
        return replace(python, index=only), list(map(redact, notes))
    return replace(python, sources=sources), list(map(redact, notes))


def _beside_the_framework(
    options: Sequence[SourceOption], python: Python
) -> Iterator[SourceOption]:
    """The stack has the framework, from its own index only where the GPU needs that.

    As --index-url, that index leaves the usual one in use. pip would not ask the usual one then,
    so it must not outbid the project's other indexes.
    """
    defaults = [each.value for each in options if each.name == "--index-url"]
    is_default = bool(defaults) and all(map(is_frameworks_index, defaults))
    for each in options:
        if is_frameworks_index(each.value):
            has_every_build = each.value.endswith("/whl") and each.name != "--find-links"
            if has_every_build and not python.index:
                yield each._replace(name="--extra-index-url")
        elif each.name != "--extra-index-url":
            yield each
        elif not settings.is_public_index(each.value):
            yield each._replace(wins=each.wins or is_default)
        elif not python.index or (defaults and not is_default):
            yield each


def _values(options: Sequence[SourceOption], name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.value for each in options if each.name == name))


def _require_usable(option: SourceOption) -> None:
    address = checked_address(
        filled_in(option.value, option.where), f"{option.where}: {option.name}"
    )
    if (folder := settings.local_folder(address)) and not folder.exists():
        hint = "Give a folder that is there, or an address that starts with https://."
        raise BadInput(f"{option.where}: there is no {folder}.", hint)


def _notes(index: str | None, sources: PackageSources) -> list[str]:
    addresses = [*filter(None, [index]), *sources.addresses]
    if sources.in_order and not sources.replaces_default:
        return [f"Packages come from {listed(addresses)}, else from your usual index."]
    if not sources.replaces_default:
        return [f"Packages also come from {listed(addresses)}."] if addresses else []
    public = "pip, setuptools and conda's packages" if sources.public else "pip and setuptools"
    return [
        f"Packages come only from {listed(addresses) or 'the find-links in pip.conf'}. "
        f"What is missing there of the framework, {public} comes from your usual index."
    ]


def _trust_notes(hosts: Sequence[str], sources: PackageSources) -> list[str]:
    """A project's file does not get to turn off the check of a certificate."""
    checked = set()
    for address in (filled_in(each, "") for each in sources.addresses):
        if address.startswith("https:") and not settings.is_unchecked(address):
            checked.add(urlsplit(address).hostname)
    return [
        f"Left out `--trusted-host {host}`; put it in pip.conf if its certificate is refused."
        for host in hosts
        if host.lower().partition(":")[0] in checked
    ]
