"""The user's shell, and what to tell them to type in it."""

import os
import re
from dataclasses import dataclass

# These have no start-up file of their own that gets the block.
_PROFILE_SHELLS = ("sh", "dash", "ash", "ksh", "mksh", "lksh", "oksh", "pdksh", "posh")
_DIALECTS = {
    **dict.fromkeys(("bash", "zsh", *_PROFILE_SHELLS), "sh"),
    **dict.fromkeys(("", "nologin", "false"), "sh"),  # nobody logs in: a script or a service
    **dict.fromkeys(("csh", "tcsh", "bsd-csh"), "csh"),
    "fish": "fish",
}
_VERSION_OR_BUILD = re.compile(r"(?<=sh)([-.]?\d.*|[-.]static)$")


@dataclass(frozen=True)
class LoginShell:
    name: str

    @property
    def family(self) -> str:
        """The name without its version or build, as in ksh93, zsh-5.9 and bash-static."""
        return _VERSION_OR_BUILD.sub("", self.name)

    @property
    def dialect(self) -> str | None:
        return _DIALECTS.get(self.family)

    @property
    def reads_our_block(self) -> bool:
        return self.dialect in ("sh", "fish")

    @property
    def reads_only_profile(self) -> bool:
        return self.family in _PROFILE_SHELLS

    def activation(self, stack: str) -> str:
        """What has the shell at hand use a stack."""
        if self.dialect == "fish":
            return f"gpusetup env {stack} | source"
        if self.dialect == "sh":
            return f'eval "$(gpusetup env {stack})"'
        return f"gpusetup run --profile {stack} -- {self.name}"


def login_shell() -> LoginShell:
    return LoginShell(os.path.basename(os.environ.get("SHELL", "")))
