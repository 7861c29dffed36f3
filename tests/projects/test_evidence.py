"""What the code and its history say, and how that is weighed."""

import os
import subprocess

import pytest

from gpusetup.base.versions import numbers
from gpusetup.catalog.add_ons import asked_for
from gpusetup.model.target import Target
from gpusetup.projects.profile import moved_to, profile_for_project

RTX_4090 = Target(("8.9",), driver="535")
OLD_CODE = "import tensorflow as tf\nx = tf.placeholder(tf.float32)\n"


@pytest.fixture
def commit(folder):
    def make(day, name="train.py", text="import torch\n"):
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(f"{text}# {day}\n")
        environment = os.environ | {"GIT_AUTHOR_DATE": f"{day}T12:00:00Z"}
        git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
        for command in (["init"], ["add", "."], ["commit", "-m", day]):
            subprocess.run(
                [*git, *command], cwd=folder, env=environment, check=True, capture_output=True
            )

    return make


def test_the_date_is_that_of_the_last_real_work(planned, commit):
    for day in ("2021-02-01", "2021-03-20", "2021-04-10", "2024-06-01"):
        commit(day)
    commit("2025-01-01", "README.md", "Archived.")
    profile = planned({"requirements.txt": "tqdm"})
    assert (profile.framework.version, profile.python.resolve_before) == ("1.8.1", "2021-04-11")


def test_a_project_keeps_the_date_that_it_was_given(planned, commit):
    commit("2025-03-01")
    assert planned().framework.version == "2.6.0"
    assert planned(date="2021-04-11").framework.version == "1.8.1"


def test_an_upload_of_old_code_is_dated_by_its_pins(planned, commit):
    commit("2025-03-01", "requirements.txt", "numpy==1.19.2\n")
    commit("2025-03-01")
    assert planned().framework.version == "1.7.1"


def test_no_project_is_older_than_what_it_asks_for(planned, commit):
    commit("2020-01-01")
    assert planned({"requirements.txt": "transformers>=4.49"}).framework.version == "2.6.0"


def test_git_starts_no_program_that_a_repository_names(planned, commit, folder):
    commit("2021-04-10")
    trap = folder / "trap"
    trap.write_text(f"#!/bin/sh\ntouch '{folder}/ran'\n")
    trap.chmod(0o755)
    with (folder / ".git/config").open("a") as config:
        config.write(f"[core]\npager = {trap}\nfsmonitor = {trap}\n[diff]\nexternal = {trap}\n")
    assert planned().framework.version == "1.8.1"
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("code", "release"),
    [
        (OLD_CODE, "1.15"),
        ("from tensorflow.contrib import slim", "1.15"),
        (OLD_CODE.replace("tensorflow", "tensorflow.compat.v1"), "2.22"),
        ("import tensorflow as tf\ntf = tf.compat.v1\ntf.Session()", "2.22"),
        ('import tensorflow as tf\n"""Was tf.Session()."""\n# tf.contrib', "2.22"),
        ("import tensorflow as tf\nif tf.__version__ < '2':\n    tf.Session()", "2.22"),
        ("from keras.engine.topology import Layer", "2.12"),
        ("import torch\nfrom torch._six import (\n  inf,\n  container_abcs)", "1.8"),
        ("import torch\ntry:\n    from torch._six import inf\nexcept ImportError: pass", "2.10"),
        ("import torch\nfrom torchtext import data\ndata.Field()", "1.7"),
        ("import jax\nprint 'old'\njax.tree_map(f, x)", "0.5"),
    ],
)
def test_names_in_the_code_date_it(planned, code, release):
    assert planned({"train.py": code}).framework.version.startswith(f"{release}.")


@pytest.mark.parametrize(
    "code", [OLD_CODE.replace("\n", "\r\n").encode("utf-8-sig"), b"# \xe9\n" + OLD_CODE.encode()]
)
def test_code_as_people_save_it(planned, code):
    assert planned({"train.py": code}).framework.version == "1.15.5"


def test_a_pin_wins_over_the_code_and_the_code_over_the_readme(planned):
    assert planned({"a.py": OLD_CODE, "README.md": "TensorFlow 2.3"}).framework.version == "1.15.5"
    assert planned({"requirements.txt": "tensorflow==2.4.1"}).framework.version == "2.4.1"


def test_what_a_readme_names_gives_way_to_the_gpu(planned):
    files = {"a.py": "import torch", "README.md": "PyTorch 1.4"}
    profile = planned(files, target=RTX_4090)
    assert (profile.framework.version, profile.cuda.release) == ("1.7.1", "11.0")
    assert "nearest to 1.4.0" in profile.evidence[-1].says


def test_the_framework_that_builds_the_models_gets_cuda(planned):
    files = {"requirements.txt": "torch\njax", "data.py": "import torch.utils.data"}
    assert planned(files | {"model.py": "import jax\nimport flax.linen"}).framework.name == "jax"


def test_an_import_becomes_a_package_only_through_the_table(planned):
    code = "import torch, cv2, os\nimport datasets, mystery\nfrom sklearn import svm\n"
    code += "try:\n    import wandb\nexcept ImportError: pass"
    files = {"requirements.txt": "opencv-contrib-python", "datasets/coco.py": "", "train.py": code}
    files |= {"venv/pyvenv.cfg": "", "venv/a.py": "import h5py", "tests/a.py": "import seaborn"}
    profile = planned(files)
    assert profile.python.packages == ("opencv-contrib-python", "scikit-learn")
    assert (profile.python.optional, profile.python.imports) == (("scikit-learn",), ("cv2",))
    assert profile.notes == ("Imported, but neither listed nor added: mystery.",)


def test_notebooks_count_where_there_is_no_other_code(planned):
    notebook = '{"cells": [{"cell_type": "code", "source": ["import jax\\n", "import optax"]}]}'
    assert planned({"demo.ipynb": notebook}).python.packages == ("optax",)


def test_the_code_bounds_a_package_that_no_list_does(planned):
    files = {"requirements.txt": "torch\nopenai", "a.py": "from openai import openai_object"}
    assert planned(files).python.prefer == ("openai<1",)


def test_tensorflow_1_keeps_its_interface_when_it_is_moved(planned):
    moved = moved_to(planned({"train.py": OLD_CODE}, target=RTX_4090), "tf24")
    assert moved.framework.interface == "1"
    assert "version 1 interface" in moved.notes[-1]


def test_what_the_interface_lacks_is_found_beforehand(planned, folder, gpusetup):
    planned({"train.py": OLD_CODE + "tf.contrib.rnn"})
    plan = ("plan", "--for", folder, "--gpu", "4090")
    for more in ((), ("--profile", "tf24")):
        refusal = gpusetup.json(*plan, *more, status=3)
        assert "train.py uses tf.contrib" in refusal["error"]
        assert "--cpu" in refusal["hint"] and "NVIDIA's" in refusal["hint"]
    assert gpusetup.json(*plan, "--cpu")["versions"]["framework"] == "1.15.5"


@pytest.mark.parametrize(
    ("packages", "bound"),
    [("torch==1.3.1\ntorchtext", "torchtext<0.7"), ("torch\nlibrosa==0.7.2", "numba<0.49")],
)
def test_what_a_package_breaks_with_is_kept_out(planned, packages, bound):
    assert bound in planned({"requirements.txt": packages}).python.prefer


def test_an_extension_that_is_built_by_hand_is_named(planned):
    files = {"a.py": "import torch", "align/setup.py": "setup()", "align/core.pyx": ""}
    assert "align/setup.py" in planned(files).notes[0]


def test_a_mirror_of_pytorchs_index_gives_its_build(planned):
    mirror = "https://mirror.example.org/whl/cu118"
    profile = planned({"requirements.txt": f"--extra-index-url {mirror}\ntorch==2.1.2"})
    assert (profile.cuda.release, profile.python.index) == ("11.8", mirror)


def test_an_optional_list_gives_only_what_the_code_imports(planned):
    files = {"requirements.txt": "torch", "requirements-optional.txt": "kapture\npyrender"}
    assert planned(files | {"a.py": "import kapture"}).python.optional == ("kapture",)


def test_an_unpinned_vllm_gets_the_pytorch_that_its_newest_release_needs(tmp_path):
    (tmp_path / "requirements.txt").write_text("torch\nvllm\n")
    asked = asked_for("vllm")
    profile = profile_for_project(tmp_path, Target(), cpu=False)
    (floor,) = (text.removeprefix("vllm>=") for text in profile.python.prefer if "vllm" in text)
    assert f"=={profile.framework.version}" == asked[max(asked, key=numbers)] == asked[floor]
