"""Unpacks a zip file that is still arriving. As a program: zip_stream FD FOLDER LIMIT hot|cold

Each line of its input says up to which byte the file is there. It prints, as JSON, the offset, size
and CRC of each file that it made, or null for one that is not whole.

The bytes are not checked yet, so nothing is trusted: it only makes new plain files within the
folder, up to LIMIT bytes, and stops at whatever is odd. The caller compares the result with the zip
file's directory, and unpacks the rest from there.
"""

import io
import json
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress

from isal import igzip_lib, isal_zlib

from gpusetup.fetch.member_files import MOST_FILES, MemberFolder, path_inside

_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_MEMBER, _DIRECTORY = b"PK\3\4", b"PK\1\2"
_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _SIZES_FOLLOW, _UTF8 = 0x1, 0x8, 0x800
_ZIP64, _IN_ZIP64 = 1, 0xFFFFFFFF
# Sizes that follow a member have an optional signature, and 4 or 8 bytes each.
_DESCRIPTOR_LENGTHS = (12, 16, 20, 24)
_READ, _WRITE = 1 << 18, 1 << 20


class _Odd(Exception):
    pass


class _GrowingFile(io.RawIOBase):
    def __init__(self, file: int) -> None:
        self._file, self._position, self._end = file, 0, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "memoryview") -> int:  # type: ignore[override]
        while self._position >= self._end and (line := sys.stdin.buffer.readline()):
            self._end = int(line)
        count = os.preadv(self._file, [buffer[: self._end - self._position]], self._position)
        self._position += count
        return count


class _Unpacker:
    def __init__(self, file: int, folder: MemberFolder, limit: int) -> None:
        self._stream = io.BufferedReader(_GrowingFile(file), _READ)
        self._folder, self._room, self._position = folder, limit, 0
        self.made: dict[str, tuple[int, int, int] | None] = {}

    def run(self) -> None:
        start = self._read(len(_MEMBER))
        for _ in range(MOST_FILES):
            if start != _MEMBER:
                return
            offset = self._position - len(start)
            header = _HEADER.unpack(start + self._read(_HEADER.size - len(start)))
            _, flags, method, _, packed, size, name_length, extra_length = header
            name = self._read(name_length).decode("utf-8" if flags & _UTF8 else "cp437")
            extra = self._read(extra_length)
            if flags & _SIZES_FOLLOW:
                packed = None
            elif packed == _IN_ZIP64:
                packed = _zip64_packed_size(extra, size)
            blocks = self._content(flags, method, packed, name)
            if not name.endswith("/"):
                self._write(name, offset, blocks)
            elif any(blocks):
                raise _Odd
            start = self._skip_descriptor() if packed is None else self._read(len(_MEMBER))

    def _write(self, name: str, offset: int, blocks: Iterator[bytes]) -> None:
        if (path := path_inside(name)) is None:
            raise _Odd
        size = crc = 0

        def counted() -> Iterator[bytes]:
            nonlocal size, crc
            self.made[path] = None
            for block in blocks:
                size, crc = size + len(block), isal_zlib.crc32(block, crc)
                if size > self._room:
                    raise _Odd
                yield block

        self._folder.write(path, counted())
        self._room -= size
        self.made[path] = offset, size, crc

    def _content(self, flags: int, method: int, packed: int | None, name: str) -> Iterator[bytes]:
        if flags & _ENCRYPTED:
            raise _Odd
        if method == _DEFLATED:
            return self._inflated(packed)
        if method == _STORED and (packed is not None or name.endswith("/")):
            return self._blocks(packed or 0)
        raise _Odd

    def _blocks(self, size: int) -> Iterator[bytes]:
        for done in range(0, size, _READ):
            yield self._read(min(_READ, size - done))

    def _inflated(self, packed: int | None) -> Iterator[bytes]:
        inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_DEFLATE)
        # Without a size, only the inflater can tell how much of what lies ahead is this member's.
        for block in iter(self._stream.peek, b"") if packed is None else self._blocks(packed):
            yield inflater.decompress(block, _WRITE)
            while not (inflater.eof or inflater.needs_input):
                yield inflater.decompress(b"", _WRITE)
            if packed is None:
                self._read(len(block) - len(inflater.unused_data))
            if inflater.eof:
                return
        raise _Odd

    def _skip_descriptor(self) -> bytes:
        """Returns the signature after it."""
        self._read(_DESCRIPTOR_LENGTHS[0])
        for _ in _DESCRIPTOR_LENGTHS:
            if (start := self._read(len(_MEMBER))) in (_MEMBER, _DIRECTORY):
                return start
        raise _Odd

    def _read(self, size: int) -> bytes:
        if len(block := self._stream.read(size)) < size:
            raise _Odd
        self._position += size
        return block


def _zip64_packed_size(extra: bytes, size: int) -> int:
    while True:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == _ZIP64:
            return int(struct.unpack_from("<Q", extra, 12 if size == _IN_ZIP64 else 4)[0])
        extra = extra[4 + length :]


def main(file: str, folder: str, limit: str, use: str) -> None:
    unpacker = _Unpacker(int(file), MemberFolder(folder, is_cold=use == "cold"), int(limit))
    with suppress(_Odd, OSError, ValueError, struct.error, igzip_lib.IsalError):  # type: ignore[arg-type]
        unpacker.run()
    sys.stdin.buffer.read()
    print(json.dumps(unpacker.made))


if __name__ == "__main__":
    main(*sys.argv[1:])
