"""Purge, its undo and `clean` lose nothing of the user's without naming it first."""

import pytest

from support import debs
from support.debs import Deb

HOME = "/usr/local/cuda-11.4"


def test_undo_overwrites_no_toolkit_that_has_taken_the_folder(machine):
    debs.install(machine, [*debs.nvidia_toolkit("11.4"), *debs.nvidia_shared()])
    machine.gpusetup("purge", "--yes")
    debs.runfile_toolkit(machine, "11.4.4")
    machine.sh(f"echo '# mine' >> {HOME}/bin/nvcc")
    said = machine.gpusetup("undo", "--yes").stdout
    assert "bin/nvcc" in said and "/var/lib/gpusetup/kept/" in said
    assert "# mine" in machine.sh(f"cat /var/lib/gpusetup/kept/*{HOME}/bin/nvcc")
    assert machine.sh(f"{HOME}/bin/nvcc; cat {HOME}/version.txt") == "nvcc\nCUDA Version 11.4.4\n"


def test_a_packages_file_that_was_changed_comes_back(machine, tmp_path):
    header = "/usr/include/cudnn_v8.h"
    debs.publish(tmp_path, [Deb("libcudnn8-dev", files={header: "shipped\n"})])
    with debs.served(tmp_path) as address:
        debs.use_repository(machine, address)
        machine.sh(f"apt-get install --yes libcudnn8-dev; echo patched >> {header}")
        assert f"{header}: changed" in machine.gpusetup("purge", "--yes").stdout
        assert header in machine.gpusetup("clean", "--dry-run").stdout
        assert "Backed up" not in machine.gpusetup("undo", "--yes").stdout
    assert machine.sh(f"cat {header}") == "shipped\npatched\n"


@pytest.mark.parametrize("permanent", [False, True])
def test_an_application_stays_and_what_lies_in_a_toolkit_is_named(machine, permanent):
    machine.add_user("ada")
    machine.add_user("bob", sudo=False)
    folder = debs.runfile_toolkit(machine, "10.0.130")
    machine.write("/opt/cuda-renderer/lib/libcudart.so.11.0", "bundled")
    machine.write("/opt/cuda-renderer/version.txt", "CUDA Version 11.0.3\n")
    machine.sh(f"""
        mkdir {folder}/samples; touch {folder}/samples/{{Makefile,shipped.cu}}
        find {folder} -exec touch -h -d '1 month ago' {{}} +
        echo mine >> {folder}/samples/Makefile; touch {folder}/lib64/libcudnn.so.7
        git init -q {folder}/samples/thesis; chown -R bob {folder}/samples/thesis
    """)
    ada = machine.gpusetup_as("ada")
    found = {each["path"]: each["why"] for each in ada.json("purge", "--dry-run")["not_ours"]}
    assert found == {
        f"{folder}/samples/thesis": "bob's repository",
        f"{folder}/samples/Makefile": "newer than the toolkit",
    }
    said = ada("purge", "--yes", *["--permanent"] * permanent).stdout
    assert "samples/thesis: bob's repository" in said
    if not permanent:
        assert "samples/thesis (bob's repository)" in ada("clean", status=3).stderr
        ada("clean", "--yes")
    assert machine.exists("/opt/cuda-renderer/version.txt") and not machine.exists(folder)
    assert not machine.exists("/var/lib/gpusetup")
