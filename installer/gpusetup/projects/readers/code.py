"""A project's source: what it imports, and the names in it that belong to certain releases.

It is scanned with patterns, since parsing is many times slower, and fails on old Python.
"""

import json
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from gpusetup.base.decoding import decode
from gpusetup.base.user_text import MAX_BYTES
from gpusetup.projects import knowledge
from gpusetup.projects.file_tree import FileTree, is_peripheral

MAX_SOURCES = 20_000
MAX_NOTEBOOKS = 50

_AFTER_IMPORT = re.compile(r"import(?: *\([^)]{0,2000}| [^\n#;]{1,2000})")
_IMPORT = re.compile(r"[ \t]*(?:from +([A-Za-z_][\w.]*) +)?import(.*)", re.DOTALL)
_IMPORTED = re.compile(r"([A-Za-z_][\w.]*)(?: +as +(\w+))?")
_COMMENT = re.compile(r"#[^\n]*")
# Code below these is written for several releases, or for a package that may be absent.
_GUARD = re.compile(
    r"\s*(try|except|else)\b.*:|\s*(el)?if\b.*(version|hasattr|available|torch_?\d|tf_?\d)", re.I
)
_TESTS_VERSION = re.compile(r"version|hasattr", re.I)
_MOST_ALIASES = 50  # in one file; each costs a search
_LINES_ABOVE = 1500  # characters, in which a guard is looked for
# With those that a stack's Python may still have, and gpusetup's own no longer.
_STANDARD = sys.stdlib_module_names | {
    "distutils",
    "imp",
    "cgi",
    "audioop",
    "asyncore",
    "pipes",
    "imghdr",
    "lib2to3",
}


@dataclass
class SourceCode:
    # By module, the first file that cannot start without it. The project's own are left out.
    imports: dict[str, str] = field(default_factory=dict)
    # The same for top-level modules, wherever in a file they are imported.
    mentioned: dict[str, str] = field(default_factory=dict)
    importers: Counter[str] = field(default_factory=Counter)  # files, by top-level module
    computers: Counter[str] = field(default_factory=Counter)  # files with models, by framework
    # By a name of api_changes.toml, the files that use it.
    dating: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def read_code(tree: FileTree) -> SourceCode:
    sources = [file for file in tree.files if file.endswith(".py")]
    own = _OwnModules(tree)
    code = SourceCode()
    # A collection of examples has no other code.
    for file in ([file for file in sources if not is_peripheral(file)] or sources)[:MAX_SOURCES]:
        _scan(_text(tree, file), file, own, code)
    if not code.computers:
        for file in [file for file in tree.files if file.endswith(".ipynb")][:MAX_NOTEBOOKS]:
            _scan(_cells(_text(tree, file)), file, own, code)
    return code


class _OwnModules:
    def __init__(self, tree: FileTree) -> None:
        sources = [file for file in tree.files if file.endswith((".py", ".pyx"))]
        self._paths = {file.rpartition(".")[0] for file in sources}
        for folder in {file.rpartition("/")[0] for file in sources}:
            while folder:
                self._paths.add(folder)
                folder = folder.rpartition("/")[0]
        self._names = {path.rpartition("/")[2] for path in self._paths | tree.folders}

    def has(self, module: str, importer: str) -> bool:
        if module not in self._names:
            return False
        if module not in knowledge.packages_by_module() and module not in _watched_modules():
            return True
        folder = importer.rpartition("/")[0]
        # Within a package, a sibling is not found by its bare name.
        is_script = f"{folder}/__init__" not in self._paths and importer != f"{folder}/{module}.py"
        places = (module, f"src/{module}", f"{folder}/{module}" if is_script else "")
        return any(place in self._paths for place in places)


def _text(tree: FileTree, file: str) -> str:
    try:
        with open(f"{tree.root}/{file}", "rb", buffering=0) as source:
            return decode(source.read(min(os.fstat(source.fileno()).st_size, MAX_BYTES)))
    except OSError:
        return ""


def _cells(notebook: str) -> str:
    try:
        cells = json.loads(notebook)["cells"]
        return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""


def _scan(text: str, file: str, own: _OwnModules, code: SourceCode) -> None:
    for quotes in ('"""', "'''"):
        text = "".join(text.split(quotes)[::2])
    text = "\n" + text.replace("\r", "\n")
    tops, aliases = set(), {}
    used: dict[str, str] = {}  # each dotted name, with how the file writes it
    for statement in dict.fromkeys(_import_statements(text)):
        for module, name, alias in _imported(statement):
            top = module.partition(".")[0]
            if own.has(top, file):
                continue
            tops.add(top)
            if not statement[0].isspace():
                code.imports.setdefault(module, file)
            if top in _watched_modules():
                aliases[alias or top] = name if alias else top
                used.setdefault(name, statement)
    for alias, name in islice(aliases.items(), _MOST_ALIASES):
        rests = set(_uses(alias).findall(text))
        if " = " not in rests:  # as in tf = tf.compat.v1
            used |= {name + rest: alias + rest for rest in rests}
    code.importers.update(tops)
    for top in sorted(tops):
        code.mentioned.setdefault(top, file)
    code.computers.update({of for name in used if (of := _meaning(name)[1])})
    for change, written in {_meaning(name)[0]: used[name] for name in sorted(used)}.items():
        if change and _is_relied_on(text, written):
            code.dating[change].append(file)


def _import_statements(text: str) -> Iterator[str]:
    """With their indentation. Searching for one word is far faster than trying every line."""
    for found in _AFTER_IMPORT.finditer(text):
        word, end = found.span()
        if (start := text.rfind("\n", word - 200 if word > 200 else 0, word)) >= 0:
            yield text[start + 1 : end]


@cache
def _imported(statement: str) -> list[tuple[str, str, str]]:
    """The module, the dotted name and the name that it is bound to, of all but Python's own."""
    if not (match := _IMPORT.match(statement)):
        return []
    source, names = match.groups()
    if source:
        pairs = _IMPORTED.findall(_COMMENT.sub("", names)) or [("*", "")]
        found = [(source, f"{source}.{name}", alias or name) for name, alias in pairs]
    else:
        pieces = (_IMPORTED.fullmatch(piece.strip()) for piece in names.split(","))
        found = [(piece[1], piece[1], piece[2]) for piece in pieces if piece]
    return [each for each in found if each[0].partition(".")[0] not in _STANDARD]


@cache
def _uses(alias: str) -> re.Pattern[str]:
    """Its attributes, or an assignment to it. The name comes first, which makes that fast."""
    name = re.escape(alias)
    return re.compile(rf"{name}(?<![\w.'\"`]{name})((?:\.\w+)+|(?<=\n{name}) = )")


@cache
def _watched_modules() -> frozenset[str]:
    watched = (*knowledge.api_changes(), *knowledge.computing_names())
    return frozenset(name.partition(".")[0] for name in watched)


@cache
def _meaning(dotted: str) -> tuple[str | None, str | None]:
    """The name of api_changes.toml that it falls under, and the framework that it computes with."""
    changes, computing = knowledge.api_changes(), knowledge.computing_names()
    return (
        next((name for name in _prefixes(dotted) if name in changes), None),
        next((computing[name] for name in _prefixes(dotted) if name in computing), None),
    )


def _prefixes(dotted: str) -> Iterator[str]:
    while dotted:
        yield dotted
        dotted = dotted.rpartition(".")[0]


def _is_relied_on(text: str, written: str) -> bool:
    """Judged by the first place where it is no comment."""
    for found in islice(re.finditer(re.escape(written) + r"(?!\w)", text), 20):
        place = found.start()
        if "#" not in text[max(0, place - 200) : place].rpartition("\n")[2]:
            return not _is_guarded(text, place)
    return False


def _is_guarded(text: str, place: int) -> bool:
    end = text.find("\n", place, place + 200)
    *above, line = text[max(0, place - _LINES_ABOVE) : max(end, place)].split("\n")
    if _TESTS_VERSION.search(line):
        return True
    depth = len(line) - len(line.lstrip())
    for outer in reversed(above):
        if not depth:
            break
        if outer.strip() and (indent := len(outer) - len(outer.lstrip())) < depth:
            if _GUARD.match(outer):
                return True
            depth = indent
    return False
