"""What to write for a package that pip took from a repository, a folder or an address."""

import os
from pathlib import Path
from typing import NamedTuple

from gpusetup.base import files, folders
from gpusetup.base.programs import run_program
from gpusetup.fetch.direct_url import path_in
from gpusetup.install.builds.contents import digest_of_source
from gpusetup.install.builds.wanted import DIGEST_MARK
from gpusetup.install.current.packages import EnvPackage


class DirectSource(NamedTuple):
    location: str
    is_built: bool  # against the stack; else it is an unlocked requirement


class SourceGone(Exception):
    """Its text completes "which came from"."""


def source_of_package(package: EnvPackage) -> DirectSource:
    origin = package.origin
    assert origin, "one from an index has none"
    url, inside = origin["url"], origin.get("subdirectory")
    below = [f"subdirectory={inside}"] if inside else []
    if vcs := origin.get("vcs_info"):
        location = _with_fragment(f"{vcs['vcs']}+{url}@{vcs['commit_id']}", below)
        return DirectSource(location, vcs["vcs"] == "git")
    if (path := path_in(url)) and not os.path.exists(path):
        raise SourceGone(f"{folders.tilde(path)}, and that is no longer there")
    if path and path.is_dir():
        path = path / inside if inside else path
        if not origin.get("dir_info", {}).get("editable"):
            return DirectSource(f"{path.as_uri()}{DIGEST_MARK}{digest_of_source(path)}", True)
        if path.is_relative_to(package.environment) and (clone := _cloned_from(path)):
            return DirectSource(clone, True)
        return DirectSource(f"-e {path.as_uri()}", True)
    archive = origin.get("archive_info", {})
    kind, _, digest = archive.get("hash", "").partition("=")
    sha256 = archive.get("hashes", {}).get("sha256") or (digest if kind == "sha256" else None)
    if path and sha256 not in (None, files.sha256_of(path)):
        raise SourceGone(f"{folders.tilde(path)}, and that has changed since")
    hashed = [f"sha256={sha256}"] if sha256 else []
    return DirectSource(_with_fragment(url.partition("#")[0], [*hashed, *below]), False)


def _with_fragment(url: str, parts: list[str]) -> str:
    return f"{url}#{'&'.join(parts)}" if parts else url


def _cloned_from(folder: Path) -> str | None:
    """`pip install -e git+URL` clones into the environment, where nobody else can reach it."""
    questions = (["remote", "get-url", "origin"], ["rev-parse", "HEAD", "--show-prefix"])
    answers = [run_program(["git", "-C", folder, *words], check=False) for words in questions]
    if any(answer.returncode for answer in answers):
        return None
    url, (commit, _, inside) = answers[0].stdout.strip(), answers[1].stdout.partition("\n")
    if "://" not in url:
        url = Path(url).as_uri() if url.startswith("/") else f"ssh://{url.replace(':', '/', 1)}"
    inside = inside.strip().rstrip("/")
    return _with_fragment(f"git+{url}@{commit}", [f"subdirectory={inside}"] if inside else [])
