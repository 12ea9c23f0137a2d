import pytest

from clinstudy.core.center_sets import register
from generation.centers import FitSettings, fit_centers
from tests.clinstudy.queue.helpers import NOTES
from tests.tiny_models import tiny_folder


@pytest.fixture(scope="session")
def fitted(tmp_path_factory):
    return fit_centers(
        NOTES, str(tiny_folder()), tmp_path_factory.mktemp("centers"), settings=FitSettings(max_tokens=24)
    )


@pytest.fixture
def settings_of_model(fitted):
    return {"id": str(tiny_folder()), "centers": register(fitted.folder).name, "max_tokens": 6, "token_ceiling": 20}
