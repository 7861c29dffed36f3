import os

import pytest

from support.package_index import PackageIndex
from support.remote_files import forget_settings


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The user's one index."""
    (tmp_path / "index").mkdir()
    with PackageIndex(tmp_path / "index").served() as served:
        for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", served.url)
        forget_settings()
        yield served
    forget_settings()
