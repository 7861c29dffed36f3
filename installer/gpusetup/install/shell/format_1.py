"""Reads the rc block's first format, which was a shell function and calls of it.

Its templates, rc-1.*.j2, went into each block's seal, so they must stay as they are.
"""

import os
import re
import shlex

from gpusetup.base import files
from gpusetup.base.rendering import TEMPLATES
from gpusetup.install.shell.settings import ShellSettings

HEADER = b"# `gpusetup use` rewrites this block, and `gpusetup use --none` removes it. "

_SH_WORD = r"""(?:'[^']*'|"'"|[\w@%+=:,./-])+"""
_FISH_WORD = r"'(?:[^'\\]|\\.)*'"


def readings(body: bytes) -> list[ShellSettings]:
    """What a block may have been made from, if it has this format. Its seal says which, if any."""
    text = os.fsdecode(body)
    if text.startswith("function _gpusetup "):
        return [_from_fish(text, everyone) for everyone in (False, True)]  # their lines are alike
    return [_from_sh(text)] if "_gpusetup() {" in text else []


def digest(settings: ShellSettings) -> str:
    values = {name: value for name, value in vars(settings).items() if name != "dialect"}
    return files.digest_of((TEMPLATES / f"rc-1.{settings.dialect}.j2").read_text(), values)


def _from_sh(text: str) -> ShellSettings:
    def folders_after(start: str) -> tuple[str, ...]:
        calls = re.search(rf'(?m)^{re.escape(start)}(?:; _gpusetup {_SH_WORD} "\$_g")*', text)
        words = re.findall(rf"; _gpusetup ({_SH_WORD})", calls[0] if calls else "")
        return tuple(shlex.split(word)[0] for word in reversed(words))

    exports = re.findall(rf"(?m)^export (\w+)=({_SH_WORD})$", text)
    return ShellSettings(
        dialect="sh",
        programs=folders_after("_g=$PATH"),
        libraries=folders_after("_g=${LD_LIBRARY_PATH-}"),
        variables={name: shlex.split(word)[0] for name, word in exports},
        everyone=text.startswith("if "),
    )


def _from_fish(text: str, everyone: bool) -> ShellSettings:
    def unquoted(word: str) -> str:
        return re.sub(r"\\(.)", r"\1", word[1:-1])

    def folders_of(name: str) -> tuple[str, ...]:
        words = re.findall(rf"(?m)^_gpusetup {name} ({_FISH_WORD})$", text)
        return tuple(map(unquoted, reversed(words)))

    exports = re.findall(rf"(?m)^set -gx (\w+) ({_FISH_WORD})$", text)
    variables = {name: unquoted(word) for name, word in exports}
    return ShellSettings(
        "fish", folders_of("PATH"), folders_of("LD_LIBRARY_PATH"), variables, everyone
    )
