"""Puts our block into an rc file's bytes and takes it out again, leaving no trace.

The block's first comment has its format and checksums, and says what was added along with it, so
that the file needs no record.
"""

import hashlib
import re

from gpusetup.install.shell import format_1

BEGIN, END = b"# >>> gpusetup >>>", b"# <<< gpusetup <<<"
_FORMAT = b"v2"
_HEADER = b"# Do not edit: `gpusetup use` rewrites this. "
_NEW_FILE, _GAP, _LINE_END = b"+file", b"+gap", b"+eol"

_BLOCK = re.compile(
    rb"^%b[ \t\r]*\n(?:(?:%b|%b)\[(?P<marks>[^\]\n]*)\]\r?\n)?"
    rb"(?P<body>(?:(?!%b)[^\n]*\n)*?)%b[ \t\r]*(?:\n|\Z)"
    % tuple(map(re.escape, (BEGIN, _HEADER, format_1.HEADER, BEGIN, END))),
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
    """Whether a block may hold lines of the user's."""
    return not all(map(_is_as_written, _BLOCK.finditer(content or b"")))


def is_same_or_rewritten(earlier: bytes | None, content: bytes | None) -> bool:
    """Whether the file has that earlier file's block, if only in today's format."""
    if block_in(content) == block_in(earlier):
        return True
    found = _BLOCK.search(earlier or b"")
    readings = format_1.readings(found["body"]) if found else []
    return any(is_current(content, settings.digest()) for settings in readings)


def with_block(content: bytes | None, body: bytes, inputs: str) -> bytes:
    """None stands for a file that is not there."""
    return _placed(content, body, [_FORMAT, _seal(inputs, body), _checksum(body)])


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
    found = _BLOCK.search(earlier)
    assert found
    # With its own checksums, so that an edit in it is still noticed.
    return _placed(content, found["body"], [m for m in _marks(found) if m[:1] != b"+"])


def _placed(content: bytes | None, body: bytes, marks: list[bytes]) -> bytes:
    header = _HEADER if _FORMAT in marks else format_1.HEADER

    def block(added: list[bytes]) -> bytes:
        return b"%b\n%b[%b]\n%b%b\n" % (BEGIN, header, b" ".join([*marks, *added]), body, END)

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


def _is_as_written(found: re.Match[bytes]) -> bool:
    body, marks = found["body"].replace(b"\r\n", b"\n"), _marks(found)
    # The first release's have no checksum, but their seal can be made again from what they set.
    seals = (_seal(format_1.digest(settings), body) for settings in format_1.readings(body))
    return _checksum(body) in marks or any(seal in marks for seal in seals)


def _marks(found: re.Match[bytes]) -> list[bytes]:
    return (found["marks"] or b"").split()


def _checksum(body: bytes) -> bytes:
    return b"=" + _seal("", body.replace(b"\r\n", b"\n"))


def _seal(inputs: str, body: bytes) -> bytes:
    return hashlib.sha256(inputs.encode() + body).hexdigest()[:8].encode()
