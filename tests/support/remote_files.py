"""Made-up files on a loopback server, and the ways in which gpusetup asks for them."""

import hashlib
import random
import zipfile

from gpusetup.fetch import cache, settings
from gpusetup.fetch.fetcher import Fetcher
from gpusetup.fetch.sources import Sources
from gpusetup.model.artifact import Artifact

LOGIN_PAGE = b"\n<!DOCTYPE html><html><title>Log in</title></html>"


def publish(folder, name="libcudnn7_7.6.5+cuda10.1_amd64.deb", size=1_000_000, sized=True):
    """Writes a file where a mirror of NVIDIA's host would have it."""
    content = random.Random(size).randbytes(size)
    (folder / "compute").mkdir(exist_ok=True)
    (folder / "compute" / name).write_bytes(content)
    url = f"https://developer.download.nvidia.com/compute/{name}"
    return Artifact("nvidia", name, sha256(content), size if sized else None, url)


def fetch(artifact, server, **sources):
    """Fetches through the mirror, and checks what reached the cache."""
    fetcher = Fetcher(Sources(mirror=server.url, **sources))
    try:
        fetcher.fetch([artifact], unpack=False)
    finally:
        fetcher.close()
    path = cache.path_of(artifact)
    assert sha256(path.read_bytes()) == artifact.sha256
    assert [each.name for each in path.parent.iterdir()] == [artifact.name]


def forget_settings():
    for function in (settings.pip_settings, settings.conda_channel_urls, settings._conda_settings):
        function.cache_clear()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def write_wheel(folder, name, version="1.0", code="", requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    path, info = folder / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    members = {
        f"{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{member},,\n" for member in [*members, f"{info}/RECORD"])
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in members.items():
            wheel.writestr(member, text)
    return path
