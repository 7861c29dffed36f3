"""The rc editor on any content, with seeded random files."""

import random
from pathlib import Path

import pytest

from gpusetup.install.shell import block
from gpusetup.install.shell.settings import ShellSettings

PIECES = [b"\n", b"\n", b"\r\n", b"\r", b"\\", b"\\\n", b" ", b"\0", b"\xff\xfe", b"\xef\xbb\xbf"]
PIECES += [b"export PATH=$PATH:/x", b"caf\xe9", b"# ", b"[", b"]", block.BEGIN, b"+file", b"\x85"]
BODY = b"export A=1\n"
SAMPLES = Path(__file__).parents[1] / "fixtures/rc-blocks"
BEFORE = {"user.sh": b"alias l=ls", "system.sh": b"alias l=ls\n"}  # gpusetup made the other files
each_sample = pytest.mark.parametrize(
    "sample", sorted(SAMPLES.glob("*/*")), ids=lambda path: f"{path.parent.name}-{path.name}"
)


def contents(seed):
    chance = random.Random(seed)
    yield from (None, b"", b"\n", block.END + b"\n")
    for _ in range(1500):
        yield b"".join(chance.choices(PIECES, k=chance.randrange(12)))
        yield chance.randbytes(chance.randrange(40))


def test_adding_then_removing_gives_the_same_bytes():
    for content in contents(1):
        added = block.with_block(content, BODY, "a")
        assert added.startswith(content or b"") and block.is_current(added, "a"), content
        assert block.without_block(added) == content


def test_a_block_is_replaced_in_place_and_later_lines_stay():
    for content, later in zip(contents(2), contents(3), strict=True):
        first = block.with_block(content, BODY, "a") + (later or b"")
        second = block.with_block(first, b"export B=2\n", "b")
        assert second == block.with_block(content, b"export B=2\n", "b") + (later or b"")
        rest = block.without_block(second) or b""
        assert rest.startswith(content or b"") and rest.endswith(later or b""), content


def test_a_later_line_is_not_joined_to_an_unfinished_one():
    for last in (b"echo a", b"echo a \\"):
        rest = block.without_block(block.with_block(last, BODY, "a") + b"echo b\n")
        assert rest.replace(b"\\\n", b"").splitlines()[-1] == b"echo b"


@pytest.mark.parametrize(
    "edit",
    [lambda text: text.replace(b"A=1", b"A=2"), lambda text: text * 2],
    ids=["edited", "pasted-twice"],
)
def test_a_block_that_was_changed_is_not_current(edit):
    added = block.with_block(b"x\n", BODY, "a")
    assert not block.is_current(added, "b") and not block.is_current(edit(added), "a")
    assert block.is_current(block.with_block(edit(added), BODY, "a"), "a")


def test_a_block_that_lost_its_end_swallows_nothing():
    broken = block.with_block(b"", BODY, "a").replace(block.END + b"\n", b"") + b"mine\n"
    assert block.without_block(block.with_block(broken, BODY, "a")) == broken


def test_an_editor_turned_the_file_to_crlf():
    converted = block.with_block(b"x\n", BODY, "a").replace(b"\n", b"\r\n")
    assert block.without_block(converted) == b"x\r\n"


@each_sample
def test_a_stored_block_is_replaced_and_removed(sample):
    content, before = sample.read_bytes(), BEFORE.get(sample.name)
    assert not block.may_be_edited(content)
    assert not block.may_be_edited(content.replace(b"\n", b"\r\n"))
    assert block.without_block(content) == before
    assert block.with_block(content, BODY, "a") == block.with_block(before, BODY, "a")
    assert block.with_earlier_block(before, block.block_in(content)) == content


@each_sample
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"tf23/env", b"mine/env"),
        (b"tf23/env", b"'tf23/env"),
        (block.END, b"export MINE=1\n" + block.END),
        (block.END, b"set -gx MINE '1'\n" + block.END),
        (b"active environment", b"environment"),
        (b"]\n", b"] mine\n"),
    ],
)
def test_an_edit_of_a_stored_block_is_noticed(sample, old, new):
    edited = sample.read_bytes().replace(old, new)
    assert block.may_be_edited(edited)
    assert block.may_be_edited(block.with_earlier_block(b"x\n", block.block_in(edited)))


@pytest.mark.parametrize("form", ["1", "1-with-checksum"])
def test_a_rewritten_block_is_known_by_what_it_sets(form):
    earlier = (SAMPLES / form / "user.sh").read_bytes()
    for name in ("tf23", "other"):
        programs = (f"/home/alice/.local/share/gpusetup/stacks/{name}/env/bin",)
        settings = ShellSettings("sh", programs, (), {}, everyone=False)
        now = block.with_block(earlier, settings.lines(), settings.digest())
        assert block.is_same_or_rewritten(earlier, now) == (name == "tf23")
