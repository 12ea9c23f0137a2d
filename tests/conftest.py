import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data, which is not part of the project."""
    if not os.environ.get("CLINSTUDY_TEST_DATA"):
        pytest.skip("CLINSTUDY_TEST_DATA is not set")
    return Path(os.environ["CLINSTUDY_TEST_DATA"]).resolve()
