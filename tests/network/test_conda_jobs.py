import subprocess
import sys

# As on a busy machine, rattler's thread is held up just after it has handed over its result.
PROGRAM = """
import asyncio.selector_events, pathlib, sys, time
from gpusetup.fetch import conda_packages

loop, events = asyncio.selector_events.BaseSelectorEventLoop, []
wake = loop._write_to_self

def wake_and_linger(self):
    wake(self)
    time.sleep(0.2)
    events.append("left")

loop._write_to_self = wake_and_linger
conda_packages.link([], pathlib.Path(sys.argv[1]))
print(*events, "returned")
"""


def test_no_thread_of_rattler_is_left_to_abort_the_exit(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path / "prefix"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split()[-2:] == ["left", "returned"]
