import pytest

from clinstudy.access import accounts
from tests.clinstudy.api.callers import as_user


@pytest.fixture
def owner(db):
    return accounts.first_admin()


@pytest.fixture
def api(owner):
    return as_user(owner)
