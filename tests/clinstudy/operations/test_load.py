import pytest

from benchmarks.load import prove


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_no_acknowledged_judgment_is_lost_to_a_kill_or_a_crash(database, tmp_path, monkeypatch):
    monkeypatch.setenv("WEB_CONCURRENCY", "2")
    result = prove(database, raters=20, judgments=360, folder=tmp_path, seconds=300, serve=["--no-workers"])
    assert result["faults"] == dict.fromkeys(result["faults"], 0)
    assert (result["acknowledged"], result["stored"]) == (360, 360)
    assert result["requests_sent_again"]["no reply"] >= 3
