"""pip's requirements files."""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from gpusetup.base.errors import BadInput, redact
from gpusetup.base.units import listed
from gpusetup.base.user_text import read_text
from gpusetup.catalog.requirement import is_location
from gpusetup.fetch.variables import filled_in, variables_in
from gpusetup.model.frameworks import is_frameworks_index
from gpusetup.projects.needs import Needs, PackageFolder, SourceOption
from gpusetup.projects.readers.conda_specs import add_conda_packages
from gpusetup.projects.readers.pip_options import source_options

MAX_FILES = 100
CONDA_LIST = "conda create --name"

_FILE_OPTION = re.compile(r"(--requirement|--constraint|--editable|-[rce])(?:[ \t=]+|(?<=-.))(.+)")
_BUILD_OPTION = re.compile(r"\s(?:--(?:hash|config-settings|global-option|install-option)|-C)\b")
_LONG = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable"}
# Where `pip freeze` in a conda environment says that a package is from.
_CONDA_BUILD = re.compile(r"[-_]\d+/work(/|$)|/(conda-bld|croot|feedstock_root)/")


def read_requirements(path: Path, needs: Needs) -> None:
    RequirementLines(needs).read_file(path)


class RequirementLines:
    def __init__(self, needs: Needs) -> None:
        self._needs = needs
        self._seen: dict[tuple[Path, bool], list[SourceOption]] = {}

    def read_file(self, path: Path, constraint: bool = False) -> None:
        text, key, options = (
            read_text(path),
            (path.resolve(), constraint),
            self._needs.source_options,
        )
        if key in self._seen:
            options += self._seen[key]  # the last --index-url wins, also from a file read twice
            return
        self._seen[key], before = [], len(options)
        if len(self._seen) > MAX_FILES:
            raise BadInput(f"{path}: over {MAX_FILES} files include one another.", "Join them.")
        if CONDA_LIST in text[:300]:  # the header of `conda list --export`
            add_conda_packages([line for _, line in _lines(text)], path, self._needs)
            return
        for number, line in _lines(text):
            self.read_line(line, path.parent, f"{path}, line {number}", constraint)
        self._seen[key] = list(dict.fromkeys(options[before:][::-1]))[::-1]

    def read_line(self, line: str, folder: Path, where: str, constraint: bool = False) -> None:
        line = _BUILD_OPTION.split(line)[0].strip()
        if not line.startswith("-") and (options := re.search(r"\s--?[a-z]", line)):
            # pip accepts these, and ignores them. They still tell which CUDA was meant.
            line, rest = line[: options.start()].strip(), line[options.start() :]
            found = source_options(rest, folder, where)
            self._needs.indexes += [each.value for each in found]
            if ignored := [
                f"{o.name} {o.value}" for o in found if not is_frameworks_index(o.value)
            ]:
                note = f"Left out {listed(ignored)}, as pip does on the line of a package."
                self._needs.notes.append(redact(note))
        if option := _FILE_OPTION.fullmatch(line):
            name, value = _LONG.get(option[1], option[1]), option[2].strip().strip("'\"")
            if name == "--editable":
                self._package(value, folder, where, constraint, editable=True)
            else:
                self._include(value, folder, where, constraint or name == "--constraint")
        elif line.startswith("-") or (variables_in(line) and filled_in(line, where)[:1] == "-"):
            found = source_options(
                line if line[0] == "-" else filled_in(line, where), folder, where
            )
            self._needs.source_options += found
            self._needs.indexes += [each.value for each in found if "index-url" in each.name]
        else:
            self._package(line, folder, where, constraint)

    def _include(self, name: str, folder: Path, where: str, constraint: bool) -> None:
        file = folder / filled_in(name, where).replace("\\", "/")
        if "://" in name or not file.is_file():
            hint = "Correct the path. A file on a server must be saved beside this one first."
            raise BadInput(f"{where}: there is no file {name}.", hint)
        self.read_file(file, constraint)

    def _package(
        self, text: str, folder: Path, where: str, constraint: bool, editable: bool = False
    ) -> None:
        filled = filled_in(text, where)
        # uv fills in a server's address itself, which keeps its token out of the records.
        text = text if "://" in text and "file:" not in text else filled
        local = re.fullmatch(r"([\w.-]+) @ (file:\S+)", text)
        if local and not (place := folder / unquote(urlsplit(local[2]).path)).exists():
            if not _CONDA_BUILD.search(local[2]):
                hint = f"Correct that line; or write only {local[1]}, if the index's is the same."
                raise BadInput(f"{where}: there is no {place}.", hint)
            self._needs.add(local[1], where, constraint)
            self._needs.from_conda.append(canonicalize_name(local[1]))
        elif is_location(text):
            self._add_location(text, where, constraint)
        elif editable or re.fullmatch(r"\.\.?(\[.*)?|[\w.~-]*/.*|[^@]+\.(whl|tar\.gz|zip)", text):
            name, _, extras = text.partition("[")
            place = (folder / name).resolve()
            if not place.exists():
                raise BadInput(f"{where}: there is no {place}.", "Correct or remove that line.")
            if place.is_dir():
                wanted = tuple(re.findall(r"[\w.-]+", extras))
                self._needs.folders.append(PackageFolder(place, editable, wanted))
            else:
                self._needs.locations.append(place.as_uri())
        else:
            self._needs.add(text, where, constraint)

    def _add_location(self, address: str, where: str, constraint: bool) -> None:
        """A wheel's address tells its name, and it may be the framework."""
        if wheel := re.search(r"/([\w.]+)-\d[^/]*\.whl(#|$)", address):
            self._needs.add(f"{wheel[1]} @ {address}", where, constraint)
        else:
            self._needs.locations.append(address)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Without comments, and joined where they end in a backslash."""
    pieces: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = re.split(r"(?:^|\s)#", raw, maxsplit=1)[0].strip()
        pieces.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if joined := " ".join(pieces).strip():
                yield number - len(pieces) + 1, joined
            pieces = []
