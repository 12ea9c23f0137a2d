import hashlib
import json
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import permutations

import pytest

from analysis.errors import InputError
from clinstudy.studies.conversations import parse_prompt
from clinstudy.studies.downloads import OFFICIAL, OfficialFile
from clinstudy.studies.healthbench import Candidate, read_cases

HELLO = [{"role": "user", "content": "Hello"}]


def healthbench(path, keys, levels=("cluster", "example")):
    rubric = [{"criterion": level, "points": 5, "tags": [f"level:{level}"]} for level in levels]
    path.write_text("".join(json.dumps({"prompt_id": k, "prompt": HELLO, "rubrics": rubric}) + "\n" for k in keys))
    return path


def test_strata_do_not_depend_on_the_order_of_files(tmp_path):
    files = [
        healthbench(tmp_path / "orchard.jsonl", "dcba"),
        healthbench(tmp_path / "HealthBenchHard (1).jsonl", "cd"),
        healthbench(tmp_path / "renamed.jsonl", "d", levels=["cluster"]),
    ]
    for order in permutations(files):
        found = [(case.key, case.stratum, len(case.rubric)) for case in read_cases(order)]
        assert found == [("d", "consensus", 2), ("c", "hard", 2), ("a", "rest", 2), ("b", "rest", 2)]


def test_professional_is_told_by_its_schema(tmp_path):
    row = {"id": "p", "conversation": {"messages": HELLO}, "type": "red_teaming"}
    (tmp_path / "x.jsonl").write_text(json.dumps(row | {"rubric_items": [{"criterion_text": "Kind", "points": -2}]}))
    expected = Candidate("p", HELLO, [{"criterion": "Kind", "points": -2}], "professional", red_teaming=True)
    assert read_cases([tmp_path / "x.jsonl"]) == [expected]


def test_a_table_of_your_own(tmp_path):
    (tmp_path / "hard.csv").write_text("Our cases\nCase;Prompt;Rubric\n10;Hello;Kind\n2;Hello;\n")
    expected = [Candidate("2", HELLO), Candidate("10", HELLO, [{"criterion": "Kind", "points": 1}])]
    assert read_cases([tmp_path / "hard.csv"]) == expected


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no cases"),
        ("1,a\n1,b\n", r"two different prompts \(c.csv, row 2; c.csv, row 3\)"),
        (",a\n", "row 2, column 'case': the cell is empty"),
        ("1,\n", "row 2, column 'prompt': the prompt has no text"),
    ],
)
def test_bad_tables(tmp_path, rows, cause):
    (tmp_path / "c.csv").write_text("case,prompt\n" + rows)
    with pytest.raises(InputError, match=cause):
        read_cases([tmp_path / "c.csv"])


@pytest.mark.parametrize(
    "value", ["Hello", HELLO, json.dumps(HELLO), str(HELLO), [{"Role": "Human", "content": [{"text": "Hello"}]}]]
)
def test_prompt_spellings(value):
    assert parse_prompt(value) == HELLO


@pytest.mark.parametrize("text", ["[Urgent] help", '[{"test": "Hb", "value": 9}]', "42"])
def test_other_text_stays_text(text):
    assert parse_prompt(text) == [{"role": "user", "content": text}]


@pytest.mark.parametrize("value", [None, [], ["a"], json.dumps(HELLO)[:-3], [{"role": "tool", "content": "a"}]])
def test_bad_prompts(value):
    with pytest.raises(InputError, match="^here"):
        parse_prompt(value, "here")


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An official file, served on loopback."""
    monkeypatch.setenv("CLINSTUDY_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    file = healthbench(tmp_path / "hard_2025.jsonl", "a")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        url = f"http://127.0.0.1:{server.server_port}/{file.name}"
        monkeypatch.setitem(OFFICIAL, "test", OfficialFile(url, hashlib.sha256(file.read_bytes()).hexdigest()))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield file
        server.shutdown()


def test_a_download_is_checked_and_kept(served):
    assert [(case.key, case.stratum) for case in read_cases(["test"])] == [("a", "hard")]
    served.unlink()
    assert len(read_cases(["test"])) == 1


def test_a_failed_download_leaves_nothing_and_says_what_to_do(served, tmp_path):
    served.write_text("changed")
    with pytest.raises(InputError, match="SHA-256 is not the expected one. Get .* and give its path"):
        read_cases(["test"])
    served.unlink()
    with pytest.raises(InputError, match="File not found. Get "):
        read_cases(["test"])
    assert list((tmp_path / "home/healthbench").iterdir()) == []


def test_real_files(real_data):
    files = [real_data / f"healthbench/{name}.jsonl.gz" for name in ("more", "hard", "oss_eval", "consensus")]
    assert Counter(case.stratum for case in read_cases(files)) == {"consensus": 231, "hard": 82, "rest": 1812}
