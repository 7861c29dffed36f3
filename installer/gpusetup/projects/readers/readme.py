"""A README: its install commands, and the versions that its prose names."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

from gpusetup.base.user_text import read_text
from gpusetup.catalog.requirement import parse
from gpusetup.model.frameworks import KINDS, framework_named
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.commands import COMMAND, MAX_COMMANDS, joined_lines, read_commands

_NAMES = "|".join(name for kind in KINDS.values() for name in (*kind.spellings, kind.name))
_NUMBER = r"\d{1,2}(?:\.(?:\d{1,2}|x)){0,2}(?![\d%]|\.\d|[a-z])"
_STATEMENT = re.compile(
    rf"(?<![\w/.-])(?P<name>{_NAMES}|python)[ :(,|-]{{0,4}}(?:versions?|ver\.|is)?[ :(]{{0,3}}"
    rf"(?P<sign>[<>=≥≤~]{{0,2}}) ?[vr]?(?P<first>{_NUMBER})"
    rf"(?P<more>(?: ?(?:/|,|or|and|to|-|~|\u2013) ?v?(?=\d+\.){_NUMBER}){{0,10}})"
    r"(?P<later>\+(?!cu)|[ ,(]{0,3}(?:or|and) (?:later|newer|higher|above|greater|up))?",
    re.I,
)
_MARKUP = re.compile(r"\]\([^)\s]{0,500}\)|https?://\S+|<[a-z/][^>]{0,500}>|[\[\]*`_$]")
_CLAUSE_END = re.compile(r"[.;!?] |, but\b")
# What it does not run with, does not yet, or only talks about.
_NO_STATEMENT = re.compile(
    r"\bnot\b|n't|\bno longer|incompatib|unsupported|todo|\bbugs?\b|\bbranch\b|\bported|\bupgrad",
    re.I,
)
_AT_LEAST = re.compile(r"(at least|minimum|since|newer than) (\w+ )?$", re.I)
_INLINE_PIN = re.compile(r"(?<![\w.-])[A-Za-z][\w-]{0,40} ?== ?\d[\w.]{0,20}\b")


def read_readme(path: Path, needs: Needs) -> None:
    text = read_text(path)
    read_commands(text, path, needs)
    pythons: list[SpecifierSet] = []
    for line in joined_lines(text):
        if "[ ]" in line or not re.search(r"\d", line):
            continue
        prose = COMMAND.sub("", line)
        pins = (parse(pin) for pin in _INLINE_PIN.findall(prose))
        needs.constraints += [pin for pin in pins if pin and not framework_named(pin.name)]
        for name, versions in _statements(prose):
            kind = framework_named(name)
            (needs.stated.setdefault(kind.name, []) if kind else pythons).append(versions)
    needs.constraints = list(dict.fromkeys(needs.constraints))[:MAX_COMMANDS]
    needs.stated = {
        name: list(dict.fromkeys(said))[:MAX_COMMANDS] for name, said in needs.stated.items()
    }
    needs.python = needs.python or next(iter(pythons), SpecifierSet())


def _statements(line: str) -> Iterator[tuple[str, SpecifierSet]]:
    for clause in _CLAUSE_END.split(_MARKUP.sub("", line)):
        for found in () if _NO_STATEMENT.search(clause) else _STATEMENT.finditer(clause):
            first, *more = re.findall(r"\d[\d.]*(?<!\.)", f"{found['first']} {found['more']}")
            name, sign = found["name"], found["sign"].replace("≥", ">=").replace("≤", "<=")
            if name.lower() == "python" and not first.startswith("3."):
                continue
            if found["later"] or sign[:1] == ">" or _AT_LEAST.search(clause[: found.start()]):
                yield name, SpecifierSet(f">={first}")
            elif sign[:1] == "<":
                yield name, SpecifierSet(f"<{first}" if sign == "<" else _up_to(first))
            elif len(more) == 1 and re.search("to|[-~\u2013]", found["more"]):
                yield name, SpecifierSet(f">={first},{_up_to(more[0])}")
            else:
                yield from ((name, SpecifierSet(f"=={each}.*")) for each in (first, *more))


def _up_to(version: str) -> str:
    """To people, up to 2.6 takes in 2.6.5."""
    return f"<={version}.99"
