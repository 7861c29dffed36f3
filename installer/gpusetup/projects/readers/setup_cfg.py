"""setuptools' setup.cfg."""

import configparser
from pathlib import Path

from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput
from gpusetup.base.user_text import read_text
from gpusetup.projects.needs import Needs
from gpusetup.projects.readers.requirements_txt import read_requirements


def read_setup_cfg(path: Path, needs: Needs) -> None:
    config = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        config.read_string(read_text(path), path.name)
    except configparser.Error as error:
        raise BadInput(f"{path} is not valid: {str(error)[:200]}", "Correct it there.") from None
    if name := config.get("metadata", "name", fallback=None):
        needs.name = canonicalize_name(name)
        needs.is_package = (path.parent / "pyproject.toml").exists()
    needs.set_python(config.get("options", "python_requires", fallback="") or "", path)
    _add(config.get("options", "install_requires", fallback="") or "", path, needs)
    for extra, value in dict(config).get("options.extras_require", {}).items():
        _add(value or "", path, members := Needs())
        needs.extras[extra] = members.requirements


def _add(value: str, path: Path, needs: Needs) -> None:
    if value.startswith("file:"):
        for name in value.removeprefix("file:").split(","):
            read_requirements(path.parent / name.strip(), needs)
        return
    for line in value.split("\n" if "\n" in value else ";"):
        text = line.partition(" #")[0].strip()
        if text and not text.startswith("%("):  # another extra's value
            needs.add(text, path)
