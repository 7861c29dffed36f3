"""setup.py, parsed and never run. It follows the usual ways in which a list reaches setup()."""

import ast
import warnings
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import read_text
from gpusetup.catalog.requirement import parse
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.requirements_txt import read_requirements

MAX_BYTES = 300_000
MAX_DEPTH = 12
MAX_STEPS = 100_000


def read_setup_py(path: Path, needs: Needs) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # old escapes in its strings
            module = ast.parse(read_text(path, MAX_BYTES))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        needs.is_complete = False
        return
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call))
    call = next((each for each in calls if _name_of(each.func) == "setup"), None)
    if call is None:
        return
    script = _Script(module, path.parent)
    arguments = script.table(call)
    needs.is_package = True
    if name := script.text(arguments.get("name")):
        needs.name = canonicalize_name(name)
    if python := script.text(arguments.get("python_requires")):
        needs.set_python(python.removesuffix(".*") if python[0] == ">" else python, path)
    if "install_requires" in arguments:
        needs.is_complete = script.add(arguments["install_requires"], needs)
    if not needs.is_complete:  # its bounds may still stand somewhere, in a list of their own
        lists = (node.elts for node in ast.walk(module) if isinstance(node, ast.List))
        found = (parse(script.text(item) or "") for items in lists for item in items)
        needs.extras["optional"] = [each for each in found if each and each.specifier]
    for extra, node in script.table(arguments.get("extras_require")).items():
        members = Needs()
        try:
            script.add(node, members)
        except BadInput:
            continue  # the list of an extra that nobody has asked for
        needs.extras[extra] = members.requirements


class _Script:
    def __init__(self, module: ast.Module, folder: Path) -> None:
        self._folder, self._steps = folder, 0
        self._values: dict[str, ast.AST] = {}
        self._additions: dict[str, list[ast.expr]] = {}
        for node in ast.walk(module):
            self._note(node)
        # What is added under a condition is mostly for another platform.
        for statement in module.body:
            match statement:
                case ast.AugAssign(ast.Name(name), ast.Add(), value) | ast.Expr(
                    ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [value])
                ):
                    self._additions.setdefault(name, []).append(value)

    def add(self, node: ast.AST, needs: Needs) -> bool:
        """Whether all of it could be read."""
        is_complete = True
        for entry in dict.fromkeys(self._entries(node, 0)):
            if isinstance(entry, Path):
                read_requirements(entry, needs)
            elif entry and (requirement := parse(entry)):
                needs.requirements.append(requirement)
            else:
                is_complete = False
        return is_complete

    def text(self, node: ast.AST | None) -> str | None:
        node = self._resolved(node)
        return node.value if isinstance(node, ast.Constant) and type(node.value) is str else None

    def table(self, node: ast.AST | None, depth: int = 0) -> dict[str, ast.AST]:
        """Of a dict, or of a call's keywords."""
        match self._resolved(node) if depth < MAX_DEPTH else None:
            case ast.Dict(keys, values):
                pairs = [(key and self.text(key), v) for key, v in zip(keys, values, strict=True)]
            case ast.Call(keywords=keywords):
                pairs = [(each.arg, each.value) for each in keywords]
            case _:
                return {}
        found: dict[str, ast.AST] = {}
        for key, value in pairs[:100]:
            found |= {key: value} if key else self.table(value, depth + MAX_DEPTH // 2)
        return found

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value is not None:
                    self._values.setdefault(name, value)
            case ast.FunctionDef(name):
                self._values[name] = node
            case ast.With(items, body):
                # Whatever is assigned while a list is open is taken to be that list.
                opened = items[0].context_expr
                if not any(self._files(opened, 0)):
                    return
                for inner in (each for statement in body for each in ast.walk(statement)):
                    match inner:
                        case ast.Assign([ast.Name(name)]) | ast.Call(
                            ast.Attribute(ast.Name(name), "append" | "extend")
                        ):
                            self._values[name] = opened

    def _resolved(self, node: ast.AST | None) -> ast.AST | None:
        for _ in range(MAX_DEPTH):
            match node:
                case ast.Name(name) if name in self._values:
                    node = self._values[name]
                case ast.Subscript(ast.Name(name), ast.Constant(str(key))) if isinstance(
                    table := self._values.get(name), ast.Dict
                ):
                    keys = [getattr(each, "value", None) for each in table.keys]
                    node = table.values[keys.index(key)] if key in keys else None
        return node

    def _entries(self, node: ast.AST | None, depth: int) -> Iterator[str | Path | None]:
        """Requirements and files of them; None for what cannot be told."""
        self._steps += 1
        if depth > MAX_DEPTH or self._steps > MAX_STEPS:
            yield None
            return
        parts: list[ast.AST] = []
        match node:
            case ast.Name(name) if name in self._values:
                parts = [self._values[name], *self._additions.get(name, ())]
            case ast.Constant(str(text)):
                yield from filter(
                    None, (line.partition(" #")[0].strip() for line in text.split("\n"))
                )
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                parts = [*items]
            case ast.BinOp(left, ast.Add(), right) if not self._path(node):
                parts = [left, right]
            case ast.Starred(value) | ast.IfExp(orelse=value):
                parts = [value]
            case ast.Subscript() if (value := self._resolved(node)) is not node:  # type: ignore[assignment]
                parts = [value]
            case _:
                yield next(self._files(node, depth), None) if node else None
        for part in parts:
            yield from self._entries(part, depth + 1)

    def _files(self, node: ast.AST, depth: int) -> Iterator[Path]:
        """The lists of requirements that an expression may read, those that it names first."""
        named = []
        for inner in ast.walk(node):
            self._steps += 1
            if self._steps > MAX_STEPS:
                return
            if file := self._path(inner):
                yield file
            elif isinstance(inner, ast.Name) and inner.id in self._values:
                named.append(self._values[inner.id])
        for value in named if depth < 3 else ():
            yield from self._files(value, depth + 1)

    def _path(self, node: ast.AST) -> Path | None:
        """As in "requirements.txt", join(here, "a", "b.txt") and here / "a" / "b.txt"."""
        if not isinstance(node, ast.Constant | ast.Call | ast.BinOp):
            return None
        texts = (each for each in ast.walk(node) if isinstance(each, ast.Constant))
        pieces = sorted((each.lineno, each.col_offset, str(each.value)) for each in texts)
        name = "/".join(piece.strip("/") for _, _, piece in pieces)
        if len(name) > 200 or not name.isprintable() or not name.endswith((".txt", ".in")):
            return None
        is_list = "req" in name.lower() or "dep" in name.lower()
        return file if is_list and (file := self._folder / name).is_file() else None


def _name_of(function: ast.expr) -> str | None:
    return getattr(function, "id", None) or getattr(function, "attr", None)
