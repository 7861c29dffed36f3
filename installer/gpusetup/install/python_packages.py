"""Which modules an installed package has, going by its list of files."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from gpusetup.catalog.system_libraries import is_among, system_libraries
from gpusetup.fetch.wheels import distributions, recorded_files
from gpusetup.host.pythons import canonical
from gpusetup.install.layout import Layout
from gpusetup.records.user_packages import version_of

_MODULE_FILE = re.compile(r"((?:[^\W\d]\w*/)*[^\W\d]\w*)(\.py|(\.[\w-]+)?\.so)")
_MOST = 3  # modules of a package that has none of its own name


class PythonPackage(NamedTuple):
    name: str
    version: str
    modules: list[str]  # the outermost ones; dotted within a namespace such as `google`

    @property
    def main_modules(self) -> list[str]:
        name = _letters(self.name)
        stray = system_libraries().stray_modules
        if self.name in system_libraries().never_imported:
            return []
        if same := [module for module in self.modules if _letters(module) == name]:
            return same[:1]
        real = [m for m in self.modules if not any(is_among(p, stray) for p in m.split("."))]
        real = [module for module in real if "." not in module] or real
        alike = [module for module in real if _letters(module.rpartition(".")[2]) in name]
        return (alike or real)[:_MOST]

    def has(self, module: str) -> bool:
        return any(f"{module}.".startswith(f"{own}.") for own in self.modules)


def python_packages(layout: Layout) -> dict[str, PythonPackage]:
    """A wheel hides a conda package of its name."""
    found, site = {}, f"{layout.site_packages}/"
    for file in layout.folder.glob("conda/conda-meta/*.json"):
        record = json.loads(file.read_bytes())
        if modules := _outermost(record["files"], site):
            name = canonical(record["name"])
            found[name] = PythonPackage(name, record["version"], modules)
    environment = layout.folder / "env"
    for name, info in distributions(environment).items():
        modules = _outermost(recorded_files(info, environment), site)
        found[name] = PythonPackage(name, version_of(info), modules)
    return found


def _outermost(files: Iterable[str], site: str) -> list[str]:
    matches = (_MODULE_FILE.fullmatch(name[len(site) :]) for name in files if name.startswith(site))
    modules = {match[1].removesuffix("/__init__").replace("/", ".") for match in matches if match}

    def is_within_another(module: str) -> bool:
        return any(module[: dot.start()] in modules for dot in re.finditer(r"\.", module))

    return sorted((m for m in modules if not is_within_another(m)), key=lambda m: (m.count("."), m))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
