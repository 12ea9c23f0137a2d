from tests.clinstudy.queue.conftest import fitted, settings_of_model  # noqa: F401
