"""Where the user lets files come from."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit, urlunsplit

from gpusetup.base import folders
from gpusetup.base.errors import BadInput
from gpusetup.fetch.variables import filled_in
from gpusetup.model.lock import LockedFile
from gpusetup.model.profile import NO_SOURCES, PackageSources

_NVIDIA_DOMAINS = (".nvidia.com", ".nvidia.cn")
_COPY_MARK = re.compile(r" ?\(\d+\)|\.\d$")


@dataclass(frozen=True)
class Sources:
    mirror: str | None = None
    folder: Path | None = None  # --from DIR
    bundle: Path | None = None  # --from FILE
    offline: bool = False
    first_index: str | None = None  # a profile's own package index
    python: str | None = None  # nothing needs it, but a release's callers may give it
    named: PackageSources = NO_SOURCES  # a profile's further sources
    named_at: Mapping[str, str] = field(default_factory=dict, compare=False)  # by address
    private: tuple[LockedFile, ...] = ()  # the files that only the profile's sources may give

    def __post_init__(self) -> None:
        if self.mirror:
            checked_address(self.mirror, "The mirror (--mirror or GPUSETUP_MIRROR)")

    def usable(self) -> PackageSources:
        """Only a download needs their variables, so a repair from the cache does without."""
        return self.named.with_each_address(lambda url: usable_address(url, self.named_at.get(url)))

    def mirrored(self, url: str) -> str:
        split = urlsplit(url)
        if not self.mirror or not (split.hostname or "").endswith(_NVIDIA_DOMAINS):
            return url
        return self.mirror.rstrip("/") + urlunsplit(("", "", split.path, split.query, ""))

    def on_disk(self, name: str) -> list[Path]:
        """Files that may be this one. A second copy is "name (1).deb", or wget's "name.deb.1"."""
        found: list[Path] = []
        for folder in filter(None, (self.folder, folders.home() / "Downloads")):
            try:
                names = sorted(os.listdir(folder), key=lambda each: (each != name, each))
            except OSError:
                continue
            found += [folder / n for n in names if name in (n, _COPY_MARK.sub("", unquote(n)))]
        return list(dict.fromkeys(filter(os.path.isfile, found)))


def usable_address(address: str, where: object) -> str:
    where = where or address
    return checked_address(filled_in(address, where), f"{where}: a source of packages")


def checked_address(
    text: str, setting: str, schemes: tuple[str, ...] = ("http", "https", "file")
) -> str:
    """A malformed address is never quoted with its login, which `redact` would not recognise."""
    try:
        split = urlsplit(text)
        has_host = bool(split.hostname) and split.port != 0 and not re.search(r"\s", text)
        stray_login = "@" in split.query + split.fragment
        if split.scheme in schemes and (split.scheme == "file" or (has_host and not stray_login)):
            return text
    except ValueError:
        pass
    hint = "Write it in the form https://host.example.org/path"
    if "@" in text:
        raise BadInput(
            f"{setting} is not a valid address.",
            f"{hint}, and in a password write / as %2F, # as %23, ? as %3F and a space as %20.",
        )
    raise BadInput(f"{setting} is not a valid address: {text[:200]}", hint)
