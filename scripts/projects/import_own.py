"""Run in a project's folder by its stack's Python, which may be 3.6: imports the project's code.

That is each package at the top or in src/, and all that the scripts beside them import at their
start. The scripts themselves are not run.
"""

import ast
import os
import sys
from pathlib import Path

NOT_THE_PROJECT = ("test", "setup", "doc", "conftest", "example")


def statements():
    for folder in filter(Path.is_dir, map(Path, (".", "src"))):
        sys.path.insert(0, str(folder.resolve()))
        for path in sorted(folder.iterdir()):
            if path.name.startswith(NOT_THE_PROJECT):
                continue
            if path.name == "predict.py" and Path("cog.yaml").exists():
                continue  # it runs only in Replicate's container
            if (path / "__init__.py").exists():
                yield path, ast.parse("import " + path.name).body[0]
            elif path.suffix == ".py":
                for node in ast.parse(path.read_bytes()).body:
                    if isinstance(node, (ast.Import, ast.ImportFrom)):
                        yield path, node


def main():
    tried, failures = 0, {}
    for path, node in statements():
        tried += 1
        module = ast.parse("")
        module.body = [node]
        try:
            exec(compile(module, str(path), "exec"), {})
        except (Exception, SystemExit) as error:
            failures.setdefault(repr(error)[:300], path)
    for error, path in failures.items():
        print(f"{path}: {error}")
    print(f"{tried} imports, {len(failures)} kinds of failure", flush=True)
    os._exit(1 if failures or not tried else 0)


main()
