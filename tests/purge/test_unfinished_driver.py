"""A driver whose module did not build stays exactly as it is, and hinders nothing."""

import pytest

from support import debs
from support.debs import Deb

BUILDS = "/run/builds"
BUILD = f"echo $1 >> {BUILDS}; exit 1"
DRIVER = {"nvidia-dkms-580", "nvidia-driver-580", "cuda-drivers"}


def driver(postinst=BUILD):
    return [
        Deb("nvidia-dkms-580", files={"/etc/dkms.conf": "a"}, scripts={"postinst": postinst}),
        Deb("nvidia-driver-580", depends="nvidia-dkms-580", files={"/etc/nvidia.conf": "b"}),
        Deb("cuda-drivers", depends="nvidia-driver-580"),
    ]


def try_to_install(machine, packages):
    command = ["dpkg", "--install", *debs.build_inside(machine, packages)]
    assert machine.run(command, status=None).returncode != 0


def failed_build(machine):
    try_to_install(machine, driver())
    assert "half-configured" in debs.package_state(machine)["nvidia-dkms-580"]


def killed_build(machine):
    try_to_install(machine, driver(f"echo $1 >> {BUILDS}; kill -9 $PPID"))
    assert machine.sh("ls /var/lib/dpkg/updates")


def killed_while_unpacking(machine):
    first, second, third = driver()
    first.scripts["preinst"] = "kill -9 $PPID"
    third.depends += ", nvidia-utils-580"
    try_to_install(machine, [third, second, first])
    assert "reinstreq" in debs.package_state(machine)["nvidia-dkms-580"]


def pending_trigger(machine):
    packages = driver(f'[ "$1" != triggered ] || {{ {BUILD}; }}')
    debs.install(machine, packages)
    machine.write("/var/lib/dpkg/triggers/new-kernel", "nvidia-dkms-580\n")
    machine.sh("dpkg-trigger --no-await new-kernel; dpkg --no-triggers --set-selections")
    assert "triggers-pending" in debs.package_state(machine)["nvidia-dkms-580"]


def plant(machine, breakage, **scripts):
    dev = Deb("libcudnn8-dev", depends="libcudnn8", files={"/etc/cudnn.conf": "c"})
    debs.install(machine, [dev, Deb("libcudnn8", scripts=scripts)], manual=[dev.name])
    machine.sh("apt-mark hold libcudnn8")
    breakage(machine)
    machine.sh(f"rm -f {BUILDS}")
    return machine.state()


def of_driver(state):
    return {name: text for name, text in state[1].items() if name in DRIVER}


@pytest.mark.parametrize(
    "breakage", [failed_build, killed_build, killed_while_unpacking, pending_trigger]
)
def test_purge_and_undo_beside_it(machine, breakage):
    plant(machine, breakage)
    machine.add_user("bob", sudo=False)
    shown = machine.gpusetup_as("bob").json("purge", "--dry-run")["packages"]
    before = machine.state()
    assert machine.gpusetup.json("purge", "--yes")["packages"] == shown
    assert debs.package_state(machine) == {k: v for k, v in before[1].items() if k not in shown}
    machine.gpusetup("undo", "--yes")
    assert machine.state() == before

    machine.gpusetup("purge", "--driver", "--permanent", "--yes")
    assert not of_driver(machine.state()) and not machine.exists(BUILDS)


def test_undo_brings_it_back_as_broken_as_it_was(machine):
    plant(machine, failed_build)
    machine.sh("apt-mark hold nvidia-dkms-580; apt-mark auto nvidia-driver-580")
    scripts = "md5sum /var/lib/dpkg/info/nvidia-dkms-580.post*"
    before = machine.state(), machine.sh(scripts)
    machine.gpusetup("purge", "--driver", "--yes")
    assert not of_driver(machine.state())
    machine.gpusetup("undo", "--yes")
    assert (machine.state(), machine.sh(scripts)) == before and not machine.exists(BUILDS)


def test_a_failed_purge_is_rolled_back_without_a_build(machine):
    before = plant(machine, failed_build, prerm='[ "$1" != remove ]')
    for options in ((), ("--driver", "--permanent")):
        said = machine.gpusetup("purge", "--yes", *options, status=1).stderr
        assert "libcudnn8" in said and "Everything is as it was" in said
        assert machine.state() == before and not machine.exists(BUILDS)


def test_the_dry_run_refuses_what_the_purge_would(machine):
    """Only dpkg's journal knows of this package."""
    plant(machine, failed_build)
    try_to_install(
        machine, [Deb("solver", "1", "libcudnn8", scripts={"postinst": "kill -9 $PPID"})]
    )
    before = machine.state()
    for option in ("--dry-run", "--yes"):
        assert "also remove solver" in machine.gpusetup("purge", option, status=3).stderr
    assert machine.state() == before


def test_undo_fetches_dependencies_that_went_meanwhile(machine, tmp_path):
    packages = [Deb("libcudnn8", depends="helper"), Deb("helper", fields={"Pre-Depends": "base"})]
    debs.publish(tmp_path, [*packages, Deb("base")])
    with debs.served(tmp_path) as address:
        debs.use_repository(machine, address)
        machine.sh("apt-get install -y libcudnn8")
        failed_build(machine)
        before = machine.state()
        machine.gpusetup("purge", "--yes")
        machine.sh(f"dpkg --purge helper base; rm {BUILDS} /var/lib/apt/extended_states")
        machine.gpusetup("undo", "--yes")
    assert machine.state() == before and not machine.exists(BUILDS)


def test_the_triggers_of_our_own_packages_still_run(machine):
    watcher = Deb("watcher", scripts={"postinst": "echo $1 >> /run/watched"})
    debs.install(machine, [watcher, Deb("libcudnn8", files={"/srv/watched/file": "x"})])
    machine.sh("echo /srv/watched watcher/noawait >> /var/lib/dpkg/triggers/File; rm /run/watched")
    pending_trigger(machine)
    machine.gpusetup("purge", "--yes")
    machine.gpusetup("undo", "--yes")
    assert machine.sh("cat /run/watched").split() == ["triggered"] * 2
    assert not machine.exists(BUILDS)


def plant_relay(machine, once):
    """libcudnn8 sets off the trigger of ping, which sets off pong's, which sets off ping's."""
    relay = '[ "$1" = triggered ] && {} && dpkg-trigger --no-await {}; true'
    condition = '[ "$2" != ping ]' if once else "true"
    ping = Deb("ping", scripts={"postinst": relay.format(condition, "pong")})
    pong = Deb("pong", scripts={"postinst": relay.format("true", "ping")})
    debs.install(machine, [ping, pong, Deb("libcudnn8", files={"/srv/watched/file": "x"})])
    for name in ("ping", "pong"):
        machine.write(f"/var/lib/dpkg/triggers/{name}", f"{name}/noawait\n")
    machine.sh("echo /srv/watched ping/noawait >> /var/lib/dpkg/triggers/File")
    failed_build(machine)


def test_a_trigger_that_is_set_off_again_runs_again(machine):
    """As libc-bin's is, by the triggers of Debian's nvidia-alternative."""
    plant_relay(machine, once=True)
    before = machine.state()
    machine.gpusetup("purge", "--yes")
    assert debs.package_state(machine)["ping"] == before[1]["ping"]
    machine.gpusetup("undo", "--yes")
    assert machine.state() == before


def test_triggers_that_set_each_other_off_are_named_and_left(machine):
    plant_relay(machine, once=False)
    assert "is still pending" in machine.gpusetup("purge", "--yes").stderr
    assert "libcudnn8" not in debs.package_state(machine)
