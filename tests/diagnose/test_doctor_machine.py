"""Faults of GPU, driver, toolkit and variables, planted in a throwaway root."""

import re
import subprocess

import pytest

from support.fake_gpu import CUDA_10_1, CUDA_12, RTX_4090, Machine, library, needs_gcc, write

pytestmark = [pytest.mark.root, needs_gcc]

SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


@pytest.fixture
def machine(root):
    return Machine(root)


def test_a_healthy_machine_gets_no_warning_also_without_root(machine, root):
    machine.working_gpu(count=2)
    libraries = machine.toolkit("10.1", CUDA_10_1, "7.6.5")
    machine.environment().tensorflow()
    root.add_user("student", sudo=False)
    variables = {"LD_LIBRARY_PATH": libraries, "PATH": "/usr/local/cuda-10.1/bin:/usr/local/bin"}
    assert machine.doctor(user="student", **variables) == {}
    facts = machine.facts
    assert [gpu["capability"] for gpu in facts["gpus"]] == ["7.5", "7.5"]
    assert (facts["driver"]["version"], facts["driver"]["highest_cuda"]) == ("535.104.05", "12.2")
    assert (facts["nvcc"][0]["version"], facts["stack"]) == ("10.1.0", None)
    assert facts["frameworks"][0]["libraries"][-1]["path"] == f"{libraries}/libcudnn.so.7"
    text = root.gpusetup("doctor", "--python", "/venv", env=variables).stdout
    assert "2 x NVIDIA GeForce RTX 2080" in text
    assert "No problem found" in text
    assert len(text.splitlines()) <= 24


def test_path_faults_are_found_without_a_gpu_and_one_command_cures_them(machine, root):
    library(machine.path("/opt/my cuda/stubs/libcuda.so.1"))
    write(machine.path("/root/.bashrc"), "# LD_LIBRARY_PATH=old\nexport LD_LIBRARY_PATH=x:\n")
    root.sh("ln -s cuda-9.0 /usr/local/cuda")
    path = "/opt/my cuda/stubs::/gone\x1b[2J:/opt/my cuda"
    found = machine.problems(LD_LIBRARY_PATH=path, CUDA_VISIBLE_DEVICES="-1")
    errors = ["stub-driver", "hidden-gpus"]
    assert list(found) == [*errors, "empty-path-entry", "missing-path-entry", "dangling-cuda-link"]
    assert "~/.bashrc:2" in found["stub-driver"]["fix"]
    assert "\x1b" not in root.gpusetup("doctor", env={"LD_LIBRARY_PATH": path}, status=1).stdout

    def fix(name):
        return re.search("`(.*?)`", found[name]["fix"])[1].removeprefix("sudo ")

    cured = root.sh(f"{fix('dangling-cuda-link')}; {fix('stub-driver')}; printenv LD_LIBRARY_PATH")
    assert cured == "/opt/my cuda\n"
    assert machine.problems(LD_LIBRARY_PATH=cured.strip()) == {}


def test_hidden_gpus(machine):
    machine.working_gpu(count=2)
    for value, severity in {"": "error", "2": "error", "1,5,0": "info", "1,0": None}.items():
        found = machine.doctor(CUDA_VISIBLE_DEVICES=value)
        assert found.get("hidden-gpus", {}).get("severity") == severity
        assert "cuda-does-not-start" not in found


def test_why_no_driver_is_loaded(machine):
    machine.card(RTX_4090)
    assert list(machine.problems()) == ["no-driver"]
    assert machine.facts["gpus"][0]["capability"] == "8.9"
    machine.driver_library("535.104.05")
    assert list(machine.problems()) == ["driver-module-missing"]
    machine.module_on_disk("535.104.05")
    assert list(machine.problems()) == ["driver-not-loaded"]
    write(machine.path(SECURE_BOOT), b"\6\0\0\0\1")
    assert list(machine.problems()) == ["secure-boot"]


@pytest.mark.parametrize(("holder", "name"), [("nouveau", "nouveau"), ("vfio-pci", "gpu-reserved")])
def test_another_module_holds_the_gpu(machine, holder, name):
    machine.card(holder=holder)
    assert list(machine.problems()) == [name]


def test_a_driver_that_has_dropped_the_gpu(machine):
    machine.card(("Tesla K80", "3.7", "102d"))
    machine.module_on_disk("535.104.05")
    assert "branch 470" in machine.problems()["driver-does-not-fit-gpu"]["cause"]


def test_an_update_awaits_a_reboot(machine):
    machine.working_gpu()
    machine.driver_library("535.129.03")
    machine.program("nvidia-smi", "echo NVML: Driver/library version mismatch; exit 18")
    assert list(machine.problems()) == ["mixed-drivers"]
    machine.module_on_disk("535.129.03")
    [finding] = machine.problems().values()
    assert finding["id"] == "reboot-needed"
    assert "535.129.03, but 535.104.05" in finding["cause"]


def test_another_driver_library_comes_first(machine):
    machine.working_gpu()
    compat = "/usr/local/cuda/compat"
    machine.driver_library("560.35.03", compat)
    assert machine.problems(LD_LIBRARY_PATH=compat) == {}
    found = machine.problems(LD_LIBRARY_PATH=compat, FAKE_FAULT="init-804")
    assert list(found) == ["shadowed-driver"]
    assert "unset LD_LIBRARY_PATH" in found["shadowed-driver"]["fix"]


def test_nvidia_smi_works_but_cuda_does_not(machine):
    machine.working_gpu()
    assert list(machine.problems(FAKE_FAULT="init-802")) == ["fabric-manager"]
    assert list(machine.problems(FAKE_FAULT="init-999")) == ["cuda-does-not-start"]


def test_a_stub_outside_its_folder(machine):
    machine.working_gpu()
    found = machine.problems(FAKE_FAULT="init-34")
    assert list(found) == ["stub-driver"]
    assert "/lib/libcuda.so.1" in found["stub-driver"]["cause"]


def test_nvidia_smi_fails_or_hangs(machine):
    machine.working_gpu()
    machine.program("nvidia-smi", "echo Unable to determine the device handle; exit 15")
    assert "device handle" in machine.problems()["nvidia-smi-fails"]["cause"]
    machine.program("nvidia-smi", "trap '' TERM; sleep 600")
    assert list(machine.problems(GPUSETUP_DRIVER_TIMEOUT=4)) == ["nvidia-smi-hangs"]
    assert machine.facts["gpus"][0]["capability"] == "7.5"
    refused = machine.root.gpusetup.json("doctor", env={"GPUSETUP_DRIVER_TIMEOUT": "1m"}, status=2)
    assert "GPUSETUP_DRIVER_TIMEOUT=1m" in refused["error"]


def test_a_slow_nvidia_smi_is_waited_for(machine):
    machine.working_gpu(count=8)
    rows = machine.path("/usr/local/bin/nvidia-smi").read_text()
    machine.program("nvidia-smi", f"echo >> /asked; sleep 12\n{rows}")
    done = machine.root.gpusetup("doctor", env={"FAKE_GPUS": 8})
    assert "Waiting up to 120 s for nvidia-smi" in done.stderr
    assert "8 x NVIDIA" in done.stdout and "nvidia-smi -pm 1" in done.stdout
    assert machine.path("/asked").read_text() == "\n"


def test_a_container_without_the_hosts_driver(machine):
    write(machine.path("/.dockerenv"), "")
    machine.card(holder="nvidia")
    machine.loaded_module("535.104.05")
    found = machine.problems(LD_LIBRARY_PATH="/usr/local/nvidia/lib:/usr/local/nvidia/lib64")
    assert list(found) == ["container-without-gpu"]


def test_wsl(machine, root):
    machine.path("/usr/lib/wsl/lib").mkdir(parents=True)
    assert list(machine.problems()) == ["wsl-no-driver"]
    library(machine.path("/usr/lib/wsl/lib/libcuda.so.1"), soname="libcuda.so.1")
    fix = machine.problems()["driver-library-missing"]["fix"]
    root.sh(fix.split("`")[1].replace("sudo ", ""))
    assert machine.problems() == {}
    machine.driver_library("535.104.05", "/opt/linux")
    assert list(machine.problems(LD_LIBRARY_PATH="/opt/linux")) == ["wsl-linux-driver"]


def test_compilers(machine):
    machine.working_gpu(version="470.82.01")
    machine.toolkit("12.2", CUDA_12)
    machine.program("nvcc", "echo release 11.5, V11.5.119", "/usr/bin")
    new = "/usr/local/cuda-12.2/bin"
    assert list(machine.problems(PATH=f"/usr/local/bin:/usr/bin:{new}")) == ["shadowed-nvcc"]
    found = machine.problems(PATH=f"{new}:/usr/local/bin:/usr/bin")
    assert list(found) == ["toolkit-newer-than-driver"]


def test_a_run_in_another_terminal_is_not_called_cut_off(gpusetup, home):
    def cause():
        findings = gpusetup.json("doctor", status=None)["findings"]
        return next(each["cause"] for each in findings if each["id"] == "interrupted-run")

    with subprocess.Popen(["sh", "-c", "read _", "gpusetup"], stdin=subprocess.PIPE) as other:
        write(home / f".local/state/gpusetup/journal/1-{other.pid}/open", "")
        assert f"is running (process {other.pid})" in cause()
    assert "was cut off" in cause()


def test_leftovers(machine):
    sources = machine.path("/etc/apt/sources.list.d")
    write(sources / "off.list", "# deb file:/var/gone /\ndeb file:/var /\n")
    write(sources / "off.sources", "Enabled: no\nURIs: file:/var/gone\n")
    assert machine.problems() == {}
    write(sources / "cuda.list", "deb [signed-by=/k.gpg] file:///var/cuda-repo-10-1 /\r\n")
    write(machine.path("/etc/ld.so.conf.d/cuda.conf"), "/usr/local/cuda-10.1/lib64\n")
    write(machine.path("/root/.local/state/gpusetup/journal/1/open"), "")
    found = machine.doctor(CUDA_HOME="/usr/local/cuda-10.1")
    assert {"stale-loader-entry", "interrupted-run", "missing-cuda-home"} <= set(found)
    assert "/var/cuda-repo-10-1, which" in found["dead-apt-source"]["cause"]
