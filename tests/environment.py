"""A pytest plugin that points Django at a scratch home before its settings load.

With CLINSTUDY_TEST_DATABASE=postgresql it also starts a PostgreSQL server of its own.
"""

import os
import tempfile
from contextlib import ExitStack

import pytest

from tests import servers


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config):
    stack = ExitStack()
    early_config.add_cleanup(stack.close)
    # The tests never touch an installation that the shell happens to point at.
    for name in ("DATABASE_URL", "CELERY_BROKER_URL", "CLINSTUDY_S3", "CLINSTUDY_URL", "EMAIL_HOST"):
        os.environ.pop(name, None)
    os.environ["CLINSTUDY_HOME"] = stack.enter_context(tempfile.TemporaryDirectory(prefix="clinstudy-test-"))
    os.environ["DJANGO_SETTINGS_MODULE"] = "clinstudy.settings"
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running in the test's thread
    if os.environ.get("CLINSTUDY_TEST_DATABASE") == "postgresql":
        os.environ["DATABASE_URL"] = stack.enter_context(servers.postgres()).url()
    return (yield)


def pytest_collection_modifyitems(config, items):
    """The run on PostgreSQL leaves out the tests that would only repeat themselves, having no database."""
    if os.environ.get("CLINSTUDY_TEST_DATABASE") == "postgresql":
        uses = {"db", "transactional_db", "live_server"}
        kept = {item for item in items if item.get_closest_marker("django_db") or uses & set(item.fixturenames)}
        config.hook.pytest_deselected(items=[item for item in items if item not in kept])
        items[:] = [item for item in items if item in kept]
