import pytest

from gpusetup.model.target import Target
from gpusetup.projects.profile import profile_for_project

V100 = Target(("7.0",), driver="535")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "paper"


@pytest.fixture
def planned(folder):
    """Adds files to the project, and gives its profile."""

    def plan(files=None, target=V100, cpu=False, date=None):
        for name, text in (files or {}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return profile_for_project(folder, target, cpu, date)

    return plan
