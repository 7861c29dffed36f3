"""Runs in a stack's Python: compiles what importing a module would compile, and runs none of it.

usage: bytecode.py PROCESSES MODULE TARGET FOLDER...     The folders together are site-packages.
"""

import gc
import os
import py_compile
import re
import sys
from importlib.util import cache_from_source

# What importing a module runs: its unindented lines, and the blocks under a `try` or an `if`.
BLOCK = re.compile(
    rb"\n(?:try|else|except|if)\b(?!.*(?:TYPE_CHECKING|__main__)).*((?:\n[ \t].*|\n(?=\n))+)"
)
IMPORT = re.compile(rb"\n(?:from +([\w.]+) +)?import +(\([^)]*\)|(?:\\\n|[^#\n])*)")
BY_NAME = re.compile(rb"""import_module\(["']([\w.]+)["']\)""")


def imported_by(source, package):  # type: (bytes, str) -> list[str]
    """With the names that may be submodules."""
    source = b"\n" + source.replace(b"\r", b"")
    blocks = re.sub(rb"\n[ \t]+", b"\n", b"".join(BLOCK.findall(source)))
    found = [name.decode() for name in BY_NAME.findall(blocks)]
    for origin, listed in IMPORT.findall(source + blocks):
        text = re.sub(r"#.*|\bas +\w+", "", listed.decode("latin-1"))
        names, origin = re.findall(r"[\w.]+", text), origin.decode()
        level = len(origin) - len(origin.lstrip("."))
        if level:
            origin = ".".join(filter(None, [package.rsplit(".", level - 1)[0], origin[level:]]))
        found += [origin] + [origin + "." + name for name in names] if origin else names
    return found


def sources_for(module, folders):  # type: (str, tuple[str, ...]) -> list[tuple[str, str]]
    """Each as its folder, and its path within that."""
    holders = {}  # type: dict[str, list[str]]
    for folder in folders:
        for entry in os.listdir(folder):
            holders.setdefault(entry.partition(".")[0], []).append(folder)
    waiting, seen, sources = [module], {module, ""}, []
    for name in waiting:
        parent, stem = name.rpartition(".")[0], name.replace(".", "/")
        found = [parent]
        for folder in holders.get(name.partition(".")[0], ()):
            for path, package in ((stem + "/__init__.py", name), (stem + ".py", parent)):
                if os.path.isfile(os.path.join(folder, path)):
                    sources.append((folder, path))
                    with open(os.path.join(folder, path), "rb") as file:
                        found += imported_by(file.read(), package)
        waiting += sorted(set(found) - seen)
        seen.update(found)
    return sources


def main(processes, module, target, *folders):  # type: (str, str, str, str) -> None
    os.setpgrp()  # so that it can be stopped with its children
    gc.disable()
    sources, count, children = sources_for(module, folders), int(processes), 0
    # multiprocessing needs libraries that this Python lacks while it is in the cache.
    while children < count - 1 and os.fork():
        children += 1
    for folder, path in sources[children::count]:
        compiled = cache_from_source(os.path.join(target, path))
        py_compile.compile(os.path.join(folder, path), compiled, path)
    for _ in range(children if children == count - 1 else 0):
        os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
