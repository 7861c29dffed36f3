"""A loopback package index of small wheels that, like the real one, gives hashes and dates."""

import io
import json
import tarfile
from contextlib import contextmanager
from urllib.parse import quote

from support.remote_files import sha256, write_wheel
from support.server import serve


class PackageIndex:
    def __init__(self, folder):
        self.folder, self.days = folder, {}
        self.gives_hashes = self.gives_dates = True
        self.url = self.requests = None

    def add(self, name, version, day="2018-01-01", requires=(), code="", tag="py3-none-any"):
        wheel = write_wheel(self.folder / name, name.replace("-", "_"), version, code, requires)
        wheel = wheel.rename(wheel.with_name(wheel.name.replace("py3-none-any", tag)))
        self.days[wheel.name] = day
        return wheel

    def add_source(self, name, version, *members, texts=None):
        path = self.folder / name / f"{name}-{version}.tar.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        about = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
        with tarfile.open(path, "w:gz") as archive:
            for member, text in (texts or dict.fromkeys(("PKG-INFO", *members), about)).items():
                info = tarfile.TarInfo(f"{name}-{version}/{member}")
                info.size = len(text)
                archive.addfile(info, io.BytesIO(text.encode()))
        self.days[path.name] = "2018-01-01"

    def asked_for(self, name):
        return any(name in request.path.split("/") for request in self.requests)

    @contextmanager
    def served(self, top=None):
        """`top` is the folder above it, for an index whose address has a path."""
        with serve(top or self.folder) as server:
            self.url = f"{server.url}/{self.folder.name}" if top else server.url
            self.requests, server.always = server.requests, self._answer
            yield self

    def _answer(self, exchange):
        folder = exchange.server.folder / exchange.asked.path.strip("/")
        if not folder.is_dir():
            return exchange.send_file()
        files = [self._entry(file) for file in sorted(folder.iterdir())]
        page = json.dumps({"meta": {"api-version": "1.1"}, "name": folder.name, "files": files})
        headers = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        return exchange.answer(200, page.encode(), headers)

    def _entry(self, file):
        hashes = {"sha256": sha256(file.read_bytes())} if self.gives_hashes else {}
        date = {"upload-time": f"{self.days[file.name]}T12:00:00Z"} if self.gives_dates else {}
        return {"filename": file.name, "url": quote(file.name), "hashes": hashes, **date}
