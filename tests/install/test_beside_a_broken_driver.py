"""cuDNN's debs on a machine where dpkg was killed while it built the driver's module."""

from support import debs
from support.debs import Deb


def test_install_uninstall_and_undo_leave_the_driver_as_it_is(machine):
    build = {"postinst": "echo $1 >> /run/builds; kill -9 $PPID"}
    driver = [Deb("nvidia-dkms-580", scripts=build), Deb("cuda-drivers", "1", "nvidia-dkms-580")]
    command = ["dpkg", "--install", *debs.build_inside(machine, driver)]
    machine.run(command, status=None)
    before = machine.packages()
    assert "nvidia-dkms-580 1.0-1 install ok half-configured" in before

    machine.alice("install", "-p", "/srv/old.toml", "--system", "--yes")
    added = machine.packages() - before
    assert added and all(line.endswith("ok installed") for line in added)
    machine.alice("uninstall", "-p", "old", "--yes")
    assert machine.packages() == before
    for _ in ("the uninstall", "the install"):
        machine.alice("undo", "--yes")
    assert machine.packages() == before and machine.sh("cat /run/builds") == "configure\n"
