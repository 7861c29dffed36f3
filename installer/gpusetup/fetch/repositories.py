"""Checks out a git repository, given as pip takes it: git+URL[@REVISION][#subdirectory=PATH]."""

import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from gpusetup.base.errors import BadInput, Failure, redact
from gpusetup.base.programs import last_lines, run_program
from gpusetup.base.screen import status_line

PREFIX = "git+"


class Repository(NamedTuple):
    url: str
    revision: str = ""
    subdirectory: str = ""

    @classmethod
    def at(cls, location: str) -> "Repository":
        address, _, fragment = location.removeprefix(PREFIX).partition("#")
        revision = urlsplit(address).path.partition("@")[2]
        inner = parse_qs(fragment).get("subdirectory", [""])[0]
        if revision.startswith("-") or ".." in Path(inner).parts or os.path.isabs(inner):
            hint = "Write it as git+https://HOST/PATH@REVISION#subdirectory=FOLDER"
            raise BadInput(redact(f"{location} is not the address of a repository."), hint)
        return cls(address.removesuffix(f"@{revision}"), unquote(revision), inner)

    @property
    def is_pinned(self) -> bool:
        return bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", self.revision))

    @property
    def location(self) -> str:
        revision = self.revision and f"@{self.revision}"
        inner = self.subdirectory and f"#subdirectory={self.subdirectory}"
        return f"{PREFIX}{self.url}{revision}{inner}"

    def check_out(self, folder: Path, submodules: bool = True) -> "Repository":
        """Returns itself, pinned to the commit."""
        # With the history, from whose tags many a package takes its version.
        self._git("clone", "--filter=blob:none", "--no-checkout", "--", self.url, folder)
        self._git("-C", folder, "checkout", self.revision or "HEAD", "--")
        if submodules:
            self._git("-C", folder, "submodule", "update", "--init", "--recursive")
        return self._replace(revision=self._git("-C", folder, "rev-parse", "HEAD").strip())

    def _git(self, *arguments: str | Path) -> str:
        from gpusetup.fetch import client_variables, settings

        environment = {**os.environ, **client_variables.for_uv_and_git()}
        environment["GIT_TERMINAL_PROMPT"] = "0"
        if settings.is_unchecked(self.url):
            host = urlsplit(self.url).netloc.rpartition("@")[2]
            arguments = ("-c", f"http.https://{host}/.sslVerify=false", *arguments)
        # ssh may ask on the terminal whether to trust the host.
        with status_line.hidden() if self.url.startswith("ssh:") else nullcontext():
            done = run_program(["git", *arguments], environment=environment, check=False)
        if done.returncode != 0:
            raise Failure(
                redact(f"git cannot check out {self.location}:\n{last_lines(done, 4)}"),
                "Check the address, the revision and the network.",
            )
        return done.stdout
