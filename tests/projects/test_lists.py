import pytest

from gpusetup.base.errors import BadInput
from gpusetup.catalog.added_packages import with_packages
from gpusetup.catalog.fit import check_fit
from gpusetup.catalog.locks import needed_parts, stored_lock
from gpusetup.catalog.select import select_profile
from gpusetup.model.target import Target
from gpusetup.projects.profile import moved_to, profile_for_project

RTX_4090 = Target(("8.9",))
GTX_1080 = Target(("6.1",))
ANY = Target()
PAPER = "tensorflow-gpu==2.3.1\nnumpy==1.18.5\npandas>=1.0\ntqdm\n"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "My Paper"
    folder.mkdir()

    def read(text, name="requirements.txt", target=ANY, cpu=False, encoding="utf-8"):
        (folder / name).write_bytes(text.encode(encoding))
        return profile_for_project(folder, target, cpu)

    read.folder = folder
    return read


def test_an_old_paper(project):
    profile = project(PAPER)
    assert profile.framework.requirements == ("tensorflow==2.3.1", "nvidia-cuda-nvcc-cu11==11.8.89")
    assert (profile.cuda.release, profile.python.version) == ("10.1", "3.8")
    assert profile.python.packages == ("numpy", "pandas", "tqdm")
    assert profile.python.prefer == ("numpy==1.18.5", "pandas>=1.0")
    assert "tensorflow-gpu is retired" in profile.notes[0]
    assert profile.source == project.folder


def test_the_stack_is_the_folders_own(project, tmp_path):
    name = project(PAPER).name
    assert name.startswith("my-paper-")
    assert project("torch", cpu=True).name == name
    assert profile_for_project(project.folder / "requirements.txt", ANY, False).name == name
    twin = tmp_path / "elsewhere" / "My Paper"
    twin.mkdir(parents=True)
    (twin / "requirements.txt").write_text(PAPER)
    assert profile_for_project(twin, ANY, False).name != name


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PAPER, "utf-8-sig"),
        (PAPER.replace("\n", "\r\n"), "utf-16"),
        (PAPER.upper().replace("-", "_").replace("==", " == "), "utf-8"),
        ("# café\n\n" + PAPER.replace("\n", "  # why\n"), "cp1252"),
        (PAPER.replace("\n", " \\\n    --hash=sha256:ab \\\n    --hash=sha256:cd\n"), "utf-8"),
        (PAPER + 'pywin32==300; sys_platform == "win32"\n--prefer-binary', "utf-8"),
        (PAPER.replace("tqdm", "tqdm @ file:///build/tqdm_1600/work"), "utf-8"),
    ],
)
def test_requirements_as_people_save_them(project, text, encoding):
    assert project(text, encoding=encoding) == project(PAPER)


def test_includes_and_constraints(project):
    (project.folder / "more").mkdir()
    (project.folder / "more/base.txt").write_text("tensorflow\n-r ../requirements.txt\n-c pins.txt")
    (project.folder / "more/pins.txt").write_text("tensorflow==2.8.0\nscipy==1.7.3")
    (project.folder / "setup.py").write_text("setup(name='paper')")
    profile = project("--requirement=more/base.txt\ntqdm\n-e .")
    assert profile.framework.version == "2.8.0"
    assert profile.python.packages == ("tqdm",)
    assert profile.python.local == (f"-e {project.folder.as_uri()}",)
    assert profile.python.prefer == ("scipy==1.7.3",)


@pytest.mark.parametrize(
    ("text", "target", "requirement"),
    [
        ("tensorflow==2.3", ANY, "tensorflow==2.3.0"),
        ("tensorflow~=2.3.0", ANY, "tensorflow==2.3.4"),
        ("tensorflow>=2.0,<=2.4.1", ANY, "tensorflow==2.4.1"),
        ("tensorflow<2", ANY, "tensorflow-gpu==1.15.5"),
        ("tensorflow==1.15.0", ANY, "tensorflow-gpu==1.15.0"),
        ("tensorflow-gpu==2.12.0", ANY, "tensorflow==2.12.0"),
        ("tensorflow==2.4.0\ntensorflow-gpu==2.2.0", ANY, "tensorflow==2.2.0"),
        ("tensorflow==2.16.1", ANY, "tensorflow[and-cuda]==2.16.1"),
        ("tensorflow\nnumpy==1.18.5", ANY, "tensorflow==2.3.4"),
        ("Keras==2.2.4", ANY, "tensorflow-gpu==1.14.0"),
        ("tensorflow==2.12.0\njax==0.4.8", ANY, "tensorflow==2.12.0"),
        ("torch>=1.13", GTX_1080, "torch==2.7.1"),
        ("torchvision==0.15.2\ntensorboard", ANY, "torch==2.0.1"),
        ("tensorflow\ntorch==2.1.0+cu121", ANY, "torch==2.1.0"),
        ("jax==0.4.30\nflax\ntensorflow", ANY, "jax[cuda12]==0.4.30"),
    ],
)
def test_which_release_is_chosen(project, text, target, requirement):
    assert project(text, target=target).framework.requirements[0] == requirement


def test_a_project_with_only_the_framework_needs_no_resolving(project):
    profile = project("tensorflow==2.3.*")
    assert "wheels" in stored_lock(profile, needed_parts(profile, "user")).parts


def test_python_is_old_enough_for_the_pins(project):
    assert project("tensorflow==2.8.0\nnumpy==1.20.3").python.version == "3.9"


def test_pins_that_break_the_release_and_retired_names_are_changed_with_a_note(project):
    profile = project("tensorflow==2.3.1\nprotobuf==4.21.0\nsklearn==0.0\npkg-resources==0.0.0")
    assert (profile.python.packages, profile.python.prefer) == (("protobuf", "scikit-learn"), ())
    notes = " ".join(profile.notes)
    assert all(word in notes for word in ("protobuf==4.21.0", "sklearn", "pkg-resources"))


def test_pytorchs_own_build_is_taken_only_where_the_gpu_needs_it(project):
    text = "torch==1.7.1+cu110\ntorchvision==0.8.2+cu110"
    assert project(text, target=GTX_1080).python.index is None
    profile = project(text, target=RTX_4090)
    assert profile.python.index.endswith("/whl/cu110")
    assert not check_fit(profile, RTX_4090).problems


def test_an_old_paper_on_a_new_gpu_moves_or_takes_the_cpu(project):
    text = PAPER + "tensorflow-estimator==2.3.0\nscipy==1.5.2"
    profile = project(text, target=RTX_4090)
    moved = moved_to(profile, check_fit(profile, RTX_4090).nearest)
    assert (moved.name, moved.source) == (profile.name, profile.source)
    assert moved.framework.version == "2.4.4"
    assert moved.python.prefer == ("pandas>=1.0", "scipy==1.5.2")
    assert "numpy==1.18.5, tensorflow-estimator==2.3.0" in moved.notes[-1]
    assert not check_fit(moved, RTX_4090).problems
    cpu = project(text, target=RTX_4090, cpu=True)
    assert (cpu.cuda, cpu.framework.version, cpu.python) == (None, "2.3.1", profile.python)


@pytest.mark.parametrize(
    "text",
    [
        '[project]\nrequires-python = ">=3.7,<3.10"\ndependencies = ["tensorflow~=2.8.0", "tqdm"]',
        '[tool.poetry.dependencies]\npython = "~3.9"\ntensorflow = {version = "~2.8"}\ntqdm = "*"',
        '[project]\nrequires-python = "<3.10"\ndependencies = ["tqdm"]\n'
        '[project.optional-dependencies]\ncpu = ["tensorflow-cpu"]\ngpu = ["tensorflow<2.9"]',
    ],
)
def test_pyproject(project, text):
    profile = project(text, "pyproject.toml")
    assert (profile.framework.version, profile.python.version) == ("2.8.4", "3.9")
    assert profile.python.packages == ("tqdm",)


def test_environment_yml(project):
    text = """
name: paper
dependencies:
  - python=3.10
  - pytorch::pytorch=1.13.1=py3.10_cuda11.7_cudnn8.5.0_0
  - cudatoolkit=11.3
  - _libgcc_mutex=0.1=main
  - ffmpeg=4.3=hf484d3e_0
  - some-c-library=1.0=h5eee18b_0
  - librosa 0.9.*
  - matplotlib-base>=3.5
  - numpy=1.23
  - pip
  - pip:
      - numpy==1.23.5
"""
    profile = project(text, "environment.yml")
    assert (profile.framework.version, profile.python.version) == ("1.13.1", "3.10")
    assert profile.python.prefer == ("librosa==0.9.*", "matplotlib>=3.5", "numpy==1.23.5")
    assert profile.conda.packages == ("ffmpeg",)
    assert "_libgcc_mutex, some-c-library" in profile.notes[0]
    assert "CUDA 11.7, not 11.3" in profile.notes[1]


def test_condas_cuda_picks_an_unpinned_release(project):
    profile = project("dependencies: [tensorflow-gpu, cudatoolkit=10.1]", "environment.yml")
    assert profile.framework.version == "2.3.4"


def test_the_file_that_names_a_framework_leads(project):
    (project.folder / "requirements.txt").write_text("black")
    profile = project("dependencies: [pytorch=2.1]", "environment.yml")
    assert (profile.framework.version, profile.python.packages) == ("2.1.2", ("black",))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("setup.py", "", "names none of TensorFlow"),
        ("requirements.txt", "numpy", "names none of TensorFlow"),
        ("requirements.txt", "torch\n\nnumpy=1.19", "line 3: 'numpy=1.19' is not a requirement"),
        ("requirements.txt", "-r gone.txt", "line 1: there is no file gone.txt"),
        ("requirements.txt", "--upgrade", "--upgrade is not an option"),
        ("requirements.txt", "tensorflow>99", "no TensorFlow that gpusetup knows"),
        ("requirements.txt", "tensorflow==2.3.9", "knows no TensorFlow 2.3.9"),
        ("requirements.txt", "".join(f"p{n}\n" for n in range(5001)), "over 5000 packages"),
        ("pyproject.toml", '[project]\ndependencies = "torch"', "must be a list"),
        ("environment.yml", "dependencies:\n\t- pytorch", "not valid YAML"),
        ("environment.yml", "name: x", "no list of"),
        ("environment.yml", "dependencies:\n- pytorch\n- numpy: 1.19", "no package"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(project, name, text, message):
    with pytest.raises(BadInput, match=message) as raised:
        project(text, name)
    assert str(project.folder) in raised.value.message


def test_with_packages_keeps_a_version_that_is_already_asked_for():
    profile = with_packages(select_profile("tf23", ANY), ["ipykernel==5.5.6"])
    assert with_packages(profile, ["ipykernel"]).python.packages == ("ipykernel==5.5.6",)
    with pytest.raises(BadInput, match="no Python"):
        with_packages(select_profile("cuda129", ANY), ["ipykernel"])


def test_moving_keeps_the_framework_and_the_choice_of_the_cpu(project):
    assert moved_to(project(PAPER, cpu=True), "tf211").cuda is None
    with pytest.raises(BadInput, match="uses TensorFlow, which torch21 does not have"):
        moved_to(project(PAPER), "torch21")
