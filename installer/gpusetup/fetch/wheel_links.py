"""Installs an unpacked wheel in two parts: its plain files as hard links, and the rest through uv.

uv cannot install from a folder. It gets a small wheel of the metadata, scripts and headers, and
so still checks the tags, and writes the commands and the records.
"""

import csv
import io
import os
import shutil
import zipfile
from pathlib import Path

from gpusetup.fetch import unpacked_wheels
from gpusetup.model.artifact import Artifact

# Where the plain files of a wheel's `.data` folder go, seen from site-packages.
_PLAIN_DATA = {"purelib": "", "platlib": "", "data": "../../../"}


class SplitWheel:
    def __init__(self, wheel: Artifact) -> None:
        self._wheel, self._top = wheel, f"{unpacked_wheels.files_of(wheel)}/"
        self._sizes = unpacked_wheels.sizes_in(wheel) or {}
        self._digests = unpacked_wheels.record_of(wheel, self._sizes)
        self._places = {name: _place_of(name) for name in self._sizes}

    def write_rest(self, folder: Path) -> Path:
        rest = [name for name, place in self._places.items() if place is None]
        path = folder / self._wheel.name
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            for name in rest:
                if name.endswith(".dist-info/RECORD"):
                    rows = self._rows({each: each for each in rest})
                    archive.writestr(name, rows.encode("utf-8", "surrogateescape"))
                else:
                    archive.write(self._top + name, name)
        return path

    def link_beside(self, dist_info: Path) -> None:
        """Once uv has installed the rest there."""
        plain = {name: place for name, place in self._places.items() if place is not None}
        site = f"{dist_info.parent}/"
        for folder in sorted({place.rpartition("/")[0] for place in plain.values()}):
            os.makedirs(site + folder, exist_ok=True)
        for name, place in plain.items():
            _link(self._top + name, site + place)
        with (dist_info / "RECORD").open("a", encoding="utf-8", errors="surrogateescape") as record:
            record.write(self._rows(plain))

    def _rows(self, places: dict[str, str]) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            (place, digest, self._sizes[name] if digest else "")
            for name, place in places.items()
            for digest in [self._digests.get(name, "")]
        )
        return text.getvalue()


def _place_of(name: str) -> str | None:
    """From site-packages. None for what uv installs."""
    top, slash, below = name.partition("/")
    if not (slash and top.endswith((".dist-info", ".data"))):
        return name
    kind, _, path = below.partition("/")
    is_plain = top.endswith(".data") and kind in _PLAIN_DATA and path
    return _PLAIN_DATA[kind] + path if is_plain else None


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except FileExistsError:  # another wheel has this path too
        os.unlink(target)
        _link(source, target)
    except OSError:  # another file system, or one without hard links
        shutil.copy2(source, target)
