"""Proves purge, undo and driver install on Debian's real packages, in a throwaway root.

It needs root on Debian 12, the dev extras, the network, 15 GB in /var/tmp and some minutes.
usage: python scripts/prove_purge.py [purge] [driver]
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.debs import package_state
from support.throwaway import ThrowawayRoot, throwaway_root

APT = "DEBIAN_FRONTEND=noninteractive apt-get --yes --no-install-recommends"
KERNEL = "__global__ void twice(float *x) { *x *= 2; }\nint main() { return 0; }\n"


def from_source(root: ThrowawayRoot, source: str) -> set[str]:
    layout = "${db:Status-Status} ${source:Package} ${Package}\n"
    rows = root.run(["dpkg-query", "--show", f"--showformat={layout}"]).stdout.splitlines()
    return {row.split()[2] for row in rows if row.split()[:2] == ["installed", source]}


def gpusetup(root: ThrowawayRoot, *arguments: str) -> None:
    started = time.monotonic()
    result = root.gpusetup(*arguments, timeout=3600)
    took = time.monotonic() - started
    print(
        f"$ gpusetup {' '.join(arguments)}  # {took:.0f} s\n{result.stderr}{result.stdout}",
        flush=True,
    )


def require(holds: object, claim: str) -> None:
    print(f"{'proven' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(1)


def prove_purge(root: ThrowawayRoot) -> None:
    root.sh(f"""
        cd /etc/apt/sources.list.d
        sed -i 's/^Components: main$/& contrib non-free non-free-firmware/' debian.sources
        apt-get update
        {APT} install nvidia-cuda-toolkit libcuda1 nvidia-smi; apt-mark auto libcuda1
    """)
    toolkit = from_source(root, "nvidia-cuda-toolkit")
    driver = from_source(root, "nvidia-graphics-drivers")
    before = package_state(root)

    gpusetup(root, "purge", "--yes")
    removed = before.keys() - package_state(root).keys()
    require(toolkit and removed == toolkit, f"the toolkit's {len(toolkit)} packages went, no other")
    unneeded = set(root.sh("apt-get --simulate autoremove").split())
    require(not driver & unneeded, f"the driver's {len(driver)} packages are safe from autoremove")

    gpusetup(root, "undo", "--yes")
    differences = sorted(package_state(root).items() ^ before.items())
    require(not differences, f"undo brought back every version and mark {differences or ''}")
    root.write("/tmp/twice.cu", KERNEL)
    command = ["nvcc", "/tmp/twice.cu", "-lcublas", "-o", "/tmp/twice"]
    built = root.run(command, env={"PATH": "/usr/bin:/bin"}, status=None)
    require(built.returncode == 0, f"nvcc compiles and links a kernel {built.stderr}")

    gpusetup(root, "purge", "--driver", "--permanent", "--yes")
    removed = before.keys() - package_state(root).keys()
    require(removed == toolkit | driver, "--driver took the driver too, and nothing else")


def prove_driver(root: ThrowawayRoot) -> None:
    root.sh("rm -f /.dockerenv")
    before = package_state(root)
    gpusetup(root, "driver", "install", "--gpu", "RTX 4090", "--yes")
    wanted = {"nvidia-driver", "nvidia-kernel-dkms", "libcuda1", "nvidia-smi"}
    require(wanted <= from_source(root, "nvidia-graphics-drivers"), "Debian's driver is installed")
    require(root.sh("find /lib/modules/ -name 'nvidia-current.ko*'"), "DKMS built its module")
    gpusetup(root, "undo", "--yes")
    require(package_state(root).keys() == before.keys(), "undo removed every package that it added")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("purge", "driver"):
        with throwaway_root() as throwaway:
            throwaway.sh("find /etc/apt/sources.list.d -type f ! -name debian.sources -delete")
            {"purge": prove_purge, "driver": prove_driver}[name](throwaway)
