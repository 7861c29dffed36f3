"""`gpusetup --help`."""

import re

from gpusetup.cli.main import MODULES


def test_it_lists_every_command_on_one_line_and_the_first_three_first(gpusetup):
    text = gpusetup("--help").stdout
    commands = text.partition("\nOptions:")[0].partition("Start here:")[2]
    listed = re.findall(r"(?m)^  (\w+)  +\S.*[^.]\.$", commands)
    assert listed[:3] == ["install", "plan", "purge"]
    assert sorted(listed) == sorted(sum(MODULES.values(), ()))
    assert max(map(len, text.splitlines())) <= 80
