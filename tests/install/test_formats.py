"""What earlier releases stored still opens: records, recipe, journals and the rc block."""

import json
import shutil
from pathlib import Path

import pytest

from gpusetup.records import user_packages
from gpusetup.records.manifest import Manifest
from gpusetup.records.recipe import Recipe, read_recipe

SAMPLE = Path(__file__).parents[1] / "fixtures/installed-1"
STACK = "home/alice/.local/share/gpusetup/stacks/lab"


def test_a_stacks_own_files(tmp_path):
    stack = shutil.copytree(SAMPLE / STACK, tmp_path / "lab")
    recipe = read_recipe(stack)
    assert recipe.scope == "system" and recipe.is_locked
    assert recipe.profile.cudnn.debs[0].name == "libcudnn7_7.6.5.32-1+cuda10.1_amd64.deb"
    assert "python/lib/libcudnn.so.7" in Manifest.read(stack).entries
    for name in ("six-1.16.0", "toml-0.10.2"):
        (stack / f"env/lib/python3.8/site-packages/{name}.dist-info").mkdir(parents=True)
    assert list(user_packages.users_packages(stack / "env")) == ["toml"]


def test_a_recipe_with_additions():
    data = json.loads((SAMPLE.parent / "recipe-added-1.json").read_text())
    recipe = Recipe.from_json(data)
    assert recipe.nvcc and recipe.build_for == ("8.9",)
    assert [source.name for source in recipe.added.sources] == ["ops"]
    assert recipe.to_json() == data


def test_an_install_is_listed_and_undone(root):
    root.add_user("alice")
    root.sh(f"""
        cp -r {SAMPLE}/home {SAMPLE}/var /; chown -R alice: /home/alice
        chmod -R go-w /var/lib/gpusetup; mkdir /usr/local/cuda-10.1
        touch /var/lib/gpusetup/journal/*/committed /home/alice/.local/state/*/journal/*/committed
    """)
    alice = root.gpusetup_as("alice")
    assert alice.json("list")["stacks"][0]["versions"]["cudnn"] == "7.6.5.32"
    assert "libcudnn7 libcudnn7-dev" in alice("uninstall", "-p", "lab", "--dry-run").stdout
    assert alice.json("undo", "--yes")["profile"] == "lab"
    assert root.sh("cat /home/alice/.bashrc") == "alias l=ls\n"
    assert not any(map(root.exists, ("/usr/local/cuda-10.1", "/var/lib/gpusetup", f"/{STACK}")))


@pytest.mark.parametrize("removal", [("uninstall", "-p", "old"), ("undo",)], ids=lambda r: r[0])
def test_stored_hashes_prove_what_may_be_deleted(root, removal):
    """They are in `files.jsonl`, in `extras.json` and in the rc block's header."""
    root.add_user("alice")
    root.sh(f"""
        cp -r {SAMPLE}-with-hashes/* /; chown -R alice: /home/alice; chmod -R go-w /var/lib/gpusetup
        mkdir /usr/local/cuda-10.1
        cd /home/alice/.local/share/gpusetup; ln -s $PWD/stacks/old default
        touch /var/lib/gpusetup/journal/*/committed /home/alice/.local/state/*/journal/*/committed
    """)
    assert "Backed up" not in root.gpusetup_as("alice")(*removal, "--yes").stdout
    assert root.sh("cat /home/alice/.bashrc") == "alias l=ls\n"
    assert not root.exists("/etc/ld.so.conf.d/cuda-10-1.conf")
