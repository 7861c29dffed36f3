"""Unpacks conda packages into rattler's cache, and has rattler link them into a prefix."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from gpusetup.base import files, folders
from gpusetup.base.errors import Failure
from gpusetup.base.programs import start_module
from gpusetup.fetch import cache
from gpusetup.fetch.stopping import POLL, Stopped
from gpusetup.model.artifact import Artifact

# rattler keeps Python's lock while it unpacks, which would halt the downloads for seconds.
OWN_PROCESS = 20 << 20


def unpack(package: Artifact, stop: threading.Event) -> None:
    """Unpacks a package, unless a copy that nobody has changed is there."""
    if is_intact(package):
        return
    folder = folder_of(package)
    cache.unseal(package)
    files.remove(folder)
    folder.with_name(f"{folder.name}.lock").unlink(missing_ok=True)
    if (package.size or 0) < OWN_PROCESS:
        from gpusetup.fetch.conda_extract import extract

        extract(cache.path_of(package), folder)
    else:
        _extract_in_a_process(cache.path_of(package), folder, stop)
    cache.seal(package)


def _extract_in_a_process(archive: Path, folder: Path, stop: threading.Event) -> None:
    with start_module("fetch.conda_extract", [archive, folder]) as process:
        while not stop.is_set():
            with suppress(subprocess.TimeoutExpired):
                said = process.communicate(timeout=POLL)[1].decode(errors="replace").strip()
                if process.returncode != 0:
                    raise Failure(said[-1000:] or f"Unpacking {archive.name} was stopped.")
                return
        process.kill()
    raise Stopped


def link(packages: list[Artifact], prefix: Path) -> dict[str, str]:
    """Returns the SHA-256 of each file that it placed, by its path within the prefix."""
    import rattler

    from gpusetup.fetch.conda_jobs import run_job
    from gpusetup.fetch.locking_tools import tool_cache

    records, unpacked = [], tool_cache("conda")
    for package in packages:
        seen = unpacked / folder_of(package).name
        if seen != folder_of(package) and not seen.is_symlink():
            seen.symlink_to(folder_of(package))
        archive = cache.path_of(package)
        index = folder_of(package) / "info/index.json"
        # Given a hash, rattler would not trust our unpacked copy, and would unpack it again.
        record = rattler.PackageRecord.from_index_json(index, package.size)
        channel = archive.parent.as_uri()
        records.append(rattler.RepoDataRecord(record, package.name, archive.as_uri(), channel))
    job = rattler.install(
        records,
        prefix,
        cache_dir=unpacked,
        execute_link_scripts=False,
        show_progress=False,
    )
    try:
        run_job(job)
    except Exception as error:
        raise Failure(f"Could not link packages into {prefix}: {error}") from error
    return {
        entry["_path"]: sha256
        for record_file in (prefix / "conda-meta").glob("*.json")
        for entry in json.loads(record_file.read_bytes())["paths_data"]["paths"]
        if (sha256 := entry.get("sha256_in_prefix") or entry.get("sha256"))
    }


def folder_of(package: Artifact) -> Path:
    return folders.cache() / "conda" / package.name.removesuffix(".conda").removesuffix(".tar.bz2")


def is_intact(package: Artifact) -> bool:
    folder, sealed_at = folder_of(package), cache.sealed_at(package)
    if sealed_at is None:
        return False
    try:
        for entry in json.loads((folder / "info/paths.json").read_bytes())["paths"]:
            path = f"{folder}/{entry['_path']}"
            facts = os.lstat(path)
            if entry["path_type"] != "hardlink":
                continue
            if facts.st_size != entry["size_in_bytes"]:
                return False
            if facts.st_mtime > sealed_at and files.sha256_of(path) != entry["sha256"]:
                return False
    except (OSError, ValueError, KeyError):
        return False
    return True
