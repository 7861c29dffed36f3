"""Shell commands that install packages, as READMEs and Dockerfiles give them."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from gpusetup.base.errors import BadInput
from gpusetup.catalog.requirement import parse
from gpusetup.fetch.settings import is_public_index
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects import knowledge
from gpusetup.projects.families import family_of
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.conda_specs import add_conda_packages

MAX_LINE, MAX_CHARACTERS, MAX_COMMANDS = 5000, 300_000, 300
COMMAND = re.compile(
    r"\b(?:(?P<pip>pip[\d.]*(?: +-[\w-]+)* +install|uv +add|uv +venv)"
    r"|(?P<conda>(?:conda|mamba|micromamba) +(?:install|create|env +(?:create|update)))"
    r"|(?P<apt>apt(?:-get)?(?: +-[\w-]+)* +install))\s(?P<rest>(?:[^`;&|#<]|<[=\d])*)"
)
_SOURCES = {"-i", "--index-url", "--extra-index-url", "-f", "--find-links"}
_LISTS = {"-r", "--requirement", "--file"}
_WITH_VALUE = {
    *_SOURCES,
    *_LISTS,
    *("-c", "--channel", "--constraint", "-n", "--name", "-p", "--prefix", "--python", "-e", "-t"),
    *("--editable", "--target", "--trusted-host", "--no-binary", "--only-binary", "--timeout"),
    *("--upgrade-strategy", "--cache-dir", "--progress-bar", "--config-settings"),
}


def read_commands(text: str, path: Path, needs: Needs) -> None:
    """What cannot be read is passed over: such text is written for people."""
    commands = (command for line in joined_lines(text) for command in COMMAND.finditer(line))
    for command in islice(commands, MAX_COMMANDS):
        with suppress(ValueError, BadInput):
            _read(command, list(_paired(shlex.split(command["rest"]))), path, needs)


def joined_lines(text: str) -> list[str]:
    lines = re.sub(r"\\[ \t]*\n", " ", text[:MAX_CHARACTERS].replace("&gt;", ">")).split("\n")
    return [line[:MAX_LINE] for line in lines]


def _paired(words: list[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value; an argument has no option."""
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if not word.startswith("-"):
            yield "", word
        elif option in _WITH_VALUE:
            yield option, value or next(rest, "")


def _read(command: re.Match[str], pairs: list[tuple[str, str]], path: Path, needs: Needs) -> None:
    arguments = [value for option, value in pairs if not option and "$" not in value]
    if command["apt"]:
        _add_system_packages(arguments, needs)
        return
    lists = _LISTS | {"-f"} if command["conda"] else _LISTS
    needs.mentions += [value for option, value in pairs if option in lists]
    found = Needs()
    if command["conda"]:
        add_conda_packages([each for each in arguments if each[:1].isalpha()], path, found)
    elif "venv" in command["pip"]:
        found.set_python(dict(pairs).get("--python") or dict(pairs).get("-p", ""), path)
    else:
        sources = [value for option, value in pairs if option in _SOURCES]
        needs.indexes += filter(is_frameworks_index, sources)
        # The public index may have a stranger's package under a name from another one.
        is_public = all(is_public_index(each) or is_frameworks_index(each) for each in sources)
        wanted = (each for each in map(parse, arguments) if each and not each.url)
        found.requirements += [each for each in wanted if is_public or family_of(each.name)]
    needs.requirements += found.requirements
    needs.conda += [each for each in found.conda if _is_program(each)]
    needs.python, needs.cuda = needs.python or found.python, needs.cuda or found.cuda


def _is_program(spec: str) -> bool:
    return knowledge.is_listed(spec.split()[0], "conda_programs")


def _add_system_packages(packages: list[str], needs: Needs) -> None:
    on_conda = knowledge.names("from_apt")
    for name in (package.partition("=")[0] for package in packages):
        needs.conda += [on_conda[name]] if name in on_conda else []
        if (python := re.fullmatch(r"python(3\.\d+)(-\w+)?", name)) and not needs.python:
            needs.set_python(python[1], name)
