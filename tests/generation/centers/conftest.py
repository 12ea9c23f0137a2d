import pytest

from tests.planted import write_planted_notes


@pytest.fixture(scope="session")
def notes(tmp_path_factory):
    return write_planted_notes(tmp_path_factory.mktemp("notes") / "notes.jsonl", per_label=6)
