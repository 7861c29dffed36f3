"""A key that would change nothing is an error, except where that would strand a stack."""

from dataclasses import replace

import pytest

from gpusetup.base.errors import BadInput
from gpusetup.catalog.loading import load_file, load_name
from gpusetup.catalog.select import profile_as_toml, select_profile
from gpusetup.catalog.stack_names import stack_name
from gpusetup.model.target import Target

FILE = '{ url = "https://files.example.org/a", sha256 = "%s" }' % ("a" * 64)


@pytest.fixture
def write(tmp_path):
    def run(parent, *lines):
        (tmp_path / "lab.toml").write_text("\n".join((f'extends = "{parent}"', *lines)))
        return str(tmp_path / "lab.toml")

    return run


@pytest.mark.parametrize(
    ("parent", "line"),
    [
        ("torch26", 'cuda.conda = ["cuda-nvcc 12.4.*"]'),
        ("torch26", 'cudnn.conda = ["cudnn 9.*"]'),
        ("torch26", f"cudnn.debs = [{FILE}]"),
        ("tf217", f"cudnn.tarball = {FILE}"),
        ("torch26", 'cudnn.version = "9.5"'),
        ("torch26", "cudnn = false"),
        ("tf217", 'cuda.version = "12.6"'),
        ("tf23", 'cudnn.key_url = "https://files.example.org/key"'),
        ("torch26-cpu", 'cuda.build_for = ["8.9"]'),
        ("torch26-cpu", "cuda.nvcc = true"),
        ("cuda124", 'cuda.build_for = ["8.9"]'),
        ("cuda124", 'environment = { A = "1" }'),
        ("torch26", 'framework.interface = "1"'),
        ("tf115", 'framework.interface = "1"'),
        ("torch26", 'framework.pins = ["numpy"]'),
        ("torch26", 'python.optional = ["pandas"]'),
        ("torch26", 'python.prefer = ["pandas"]'),
        ("torch26", 'python.overrides = ["https://files.example.org/a.whl"]'),
        ("torch26", "python.resolve_before = 2024-01-01"),
        ("torch26", "python.import_packages = true"),
        ("torch26", 'python.sources.public = ["pandas"]'),
        ("torch26", "python.sources.in_order = true"),
    ],
)
def test_a_key_with_no_effect_is_refused(write, parent, line):
    with pytest.raises(BadInput, match=f"lab.toml: {line.split()[0]}: has no effect: "):
        select_profile(write(parent, line), Target())


@pytest.mark.parametrize(
    ("parent", "lines"),
    [
        ("torch26", ["cuda.conda = []", 'cudnn.version = "9.1"', 'cuda.build_for = ["8.9"]']),
        ("tf217", ["cuda.in_wheels = false", 'cuda.conda = ["cuda-nvcc 12.3.*"]']),
        ("tf217", ['framework.interface = "1"', 'cuda.version = "12.3"']),
        ("jax-cuda12", ['cuda.version = "13.0"']),
        ("tf23", ['python.packages = ["Pandas>=1"]', 'python.optional = ["pandas"]']),
    ],
)
def test_the_same_keys_pass_where_they_count(write, parent, lines):
    select_profile(write(parent, *lines), Target())


@pytest.mark.parametrize("line", ["cuda.in_wheels = false", 'cuda.conda = ["cuda-nvcc"]'])
def test_a_toolkit_beside_pytorch_leads_to_nvcc(write, line):
    with pytest.raises(BadInput) as raised:
        select_profile(write("torch26", line), Target())
    assert "cuda.nvcc = true or pass --nvcc" in raised.value.hint


def test_a_stack_from_such_a_file_is_still_found(write, capsys):
    path = write("torch26", 'name = "other"', 'cuda.conda = ["cuda-nvcc"]')
    assert stack_name(path) == select_profile(path, Target(), is_installed=True).name == "other"
    assert "cuda.conda: has no effect" in capsys.readouterr().err


def test_what_gpusetup_wrote_opens(tmp_path, capsys):
    path = tmp_path / "written.toml"
    for name in ("tf23", "tf115", "tf217", "torch26", "torch216", "cuda124", "jax-cuda13"):
        path.write_text(profile_as_toml(load_name(name)))
        load_file(path, on_idle="refuse")
    assert capsys.readouterr().err == ""
    old = load_name("torch26")
    path.write_text(profile_as_toml(replace(old, cuda=replace(old.cuda, conda=("cuda-nvcc",)))))
    assert load_file(path, on_idle="refuse").cuda.conda == ("cuda-nvcc",)
