"""How much memory this process and its children may still use."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gpusetup.host.system import read_text

_CGROUPS = Path("/sys/fs/cgroup")


def available_memory() -> int:
    """In bytes. A container or a Slurm job has a limit that /proc/meminfo does not show."""
    found = re.search(r"MemAvailable:\s*(\d+)", read_text("/proc/meminfo"))
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([int(found[1]) * 1024 if found else whole, *_limits()])


def _limits() -> Iterator[int]:
    for line in read_text("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            if (text := read_text(_CGROUPS / controllers / each / name).strip()).isdigit():
                yield int(text)
