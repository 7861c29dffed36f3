"""Root's records of the toolkits and cuDNN copies that stacks share on this host."""

import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gpusetup.base import files, folders
from gpusetup.records.manifest import FileEntry

FORMAT = 1
FOLDER = folders.SYSTEM_RECORDS / "parts"
# The content of the components' `extras`. It is one list, since toolkits overwrite each other's.
EXTRAS = folders.SYSTEM_RECORDS / "extras.json"


@dataclass
class SystemComponent:
    key: str  # such as toolkit-10.1
    version: str
    folder: str  # the toolkit, or the folder that holds cuDNN's libraries
    owned: bool  # False for what was there before, which `uninstall` leaves alone
    users: list[str] = field(default_factory=list)  # the folders of the stacks that use it
    packages: list[str] = field(default_factory=list)  # debs that gpusetup installed
    extras: list[str] = field(default_factory=list)  # other paths that go with it
    files: dict[str, FileEntry] = field(default_factory=dict)  # cuDNN's files, by absolute path
    folders: list[str] = field(default_factory=list)  # go with it if they are empty then

    @property
    def kind(self) -> str:
        """toolkit or cudnn."""
        return self.key.partition("-")[0]

    @property
    def record(self) -> Path:
        return FOLDER / f"{self.key}.json"

    def to_bytes(self) -> bytes:
        return files.json_bytes({"format": FORMAT, **asdict(self)})


def read_component(key: str) -> SystemComponent | None:
    return load_component(FOLDER / f"{key}.json")


def read_components() -> list[SystemComponent]:
    return [
        component
        for record in sorted(FOLDER.glob("*.json"))
        if (component := load_component(record))
    ]


def components_used_by(stack: Path) -> list[SystemComponent]:
    return [component for component in read_components() if str(stack) in component.users]


def load_component(record: Path) -> SystemComponent | None:
    component = files.read_record(record, FORMAT, _from_json)
    if component and os.geteuid() == 0:
        files.require_root_only(record)
    return component


def damaged_component_records() -> list[Path]:
    return [record for record in sorted(FOLDER.glob("*.json")) if not load_component(record)]


def read_extras() -> dict[str, str]:
    return files.read_record(EXTRAS, FORMAT, lambda data: dict(data["files"])) or {}


def recorded_contents(component: SystemComponent) -> dict[str, str]:
    """Of what it has outside a toolkit's own list of files."""
    named = {Path(path): entry[2] for path, entry in component.files.items()}
    real = {path.parent.resolve() / path.name: content for path, content in named.items()}
    return read_extras() | {str(path): content for path, content in (named | real).items()}


def unneeded_extras_record() -> bool:
    return EXTRAS.exists() and not any(component.extras for component in read_components())


def extras_to_bytes(contents: dict[str, str]) -> bytes:
    return files.json_bytes({"format": FORMAT, "files": contents})


def _from_json(data: dict[str, Any]) -> SystemComponent:
    return SystemComponent(**{key: value for key, value in data.items() if key != "format"})
