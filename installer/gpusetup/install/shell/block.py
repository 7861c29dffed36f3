"""Puts our block into an rc file's bytes and takes it out again, leaving no trace.

The block's first comment says what was added along with it, so that the file needs no record.
"""

import hashlib
import re

BEGIN, END = b"# >>> gpusetup >>>", b"# <<< gpusetup <<<"
_HEADER = b"# `gpusetup use` rewrites this block, and `gpusetup use --none` removes it. "
_NEW_FILE, _GAP, _LINE_END = b"+file", b"+gap", b"+eol"

_BLOCK = re.compile(
    rb"^%b[ \t\r]*\n(?:%b\[(?P<marks>[^\]\n]*)\]\r?\n)?"
    rb"(?P<body>(?:(?!%b)[^\n]*\n)*?)%b[ \t\r]*(?:\n|\Z)"
    % tuple(map(re.escape, (BEGIN, _HEADER, BEGIN, END))),
    re.MULTILINE,
)


def block_in(content: bytes | None) -> bytes | None:
    found = _BLOCK.search(content or b"")
    return found[0] if found else None


def is_current(content: bytes | None, inputs: str) -> bool:
    """Whether the file has one block, made from these inputs and not edited since."""
    blocks = list(_BLOCK.finditer(content or b""))
    return len(blocks) == 1 and _seal(inputs, blocks[0]["body"]) in _marks(blocks[0])


def may_be_edited(content: bytes | None) -> bool:
    """Whether a block may hold lines of the user's. The first release's have no checksum."""
    blocks = _BLOCK.finditer(content or b"")
    return any(_checksum(found["body"]) not in _marks(found) for found in blocks)


def with_block(content: bytes | None, body: bytes, inputs: str) -> bytes:
    """None stands for a file that is not there."""

    def block(added: list[bytes]) -> bytes:
        marks = b" ".join([_seal(inputs, body), _checksum(body), *added])
        return b"%b\n%b[%b]\n%b%b\n" % (BEGIN, _HEADER, marks, body, END)

    if content is None:
        return block([_NEW_FILE])
    if found := _BLOCK.search(content):
        rest = without_block(content[found.end() :]) or b""
        return content[: found.start()] + block([m for m in _marks(found) if m[:1] == b"+"]) + rest
    # The empty line also ends a last line that a backslash would continue.
    added = [_GAP] if content else []
    if content and not content.endswith(b"\n"):
        added.append(_LINE_END)
    return content + b"\n" * len(added) + block(added)


def without_block(content: bytes | None) -> bytes | None:
    while content is not None and (found := _BLOCK.search(content)):
        before, after, marks = content[: found.start()], content[found.end() :], _marks(found)
        if _GAP in marks and not (after and before.endswith(b"\\\n\n")):
            before = re.sub(rb"(?<=\n)\r?\n\Z", b"", before)
        if _LINE_END in marks and not after:
            before = before.removesuffix(b"\n")
        content = before + after if before or after or _NEW_FILE not in marks else None
    return content


def with_earlier_block(content: bytes | None, earlier: bytes | None) -> bytes | None:
    """Goes back to a block as it once was, in a file that has changed around it."""
    if earlier is None:
        return without_block(content)
    if content is not None and (found := _BLOCK.search(content)):
        return content[: found.start()] + earlier + content[found.end() :]
    body = _BLOCK.search(earlier)
    return with_block(content, body["body"] if body else b"", "")


def _marks(found: re.Match[bytes]) -> list[bytes]:
    return (found["marks"] or b"").split()


def _checksum(body: bytes) -> bytes:
    return b"=" + _seal("", body.replace(b"\r\n", b"\n"))


def _seal(inputs: str, body: bytes) -> bytes:
    return hashlib.sha256(inputs.encode() + body).hexdigest()[:8].encode()
