import os
import shutil

import pytest

from tests import servers
from tests.clinstudy.conftest import Installation


@pytest.fixture(scope="package")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="package")
def _migrated_home(tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("empty"))
    installation.run("study", "list")
    return installation.home


@pytest.fixture
def empty(_migrated_home, tmp_path):
    """An installation on SQLite whose tables are already made."""
    return Installation(shutil.copytree(_migrated_home, tmp_path / "empty"))


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
