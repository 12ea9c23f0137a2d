"""Lists as pandas writes them into a cell."""

from pathlib import Path

import pytest

from clinstudy.studies.contents import response_text
from clinstudy.studies.healthbench import read_cases
from tests.analysis.test_tables import upload

FAULTS = Path(__file__).parents[2] / "faults"


def test_a_rubric_of_objects():
    [case] = read_cases([FAULTS / "py_rubric.csv"])
    assert case.rubric == [{"criterion": "Asks about injury", "points": 5}]


@pytest.mark.parametrize(
    "cell",
    [
        """['Asks why', "Doesn't guess"]""",
        """['Asks why'\n "Doesn't guess"]""",
        """['Asks why' "Doesn't guess"]""",
        """[{'criterion': 'Asks why', 'points': np.int64(1), 'tags': array(['a',\n   'b'], dtype=object)}\n"""
        """ {'criterion': "Doesn't guess", 'points': 1, 'tags': None}]""",
    ],
)
def test_a_rubric_from_a_list_or_an_array(cell):
    quoted = cell.replace('"', '""')
    [case] = read_cases([upload(f'case,prompt,rubric\n1,Knee?,"{quoted}"\n')])
    assert case.rubric == [{"criterion": "Asks why", "points": 1}, {"criterion": "Doesn't guess", "points": 1}]


@pytest.mark.parametrize("between", [", ", "\n "])
def test_a_responses_parts(between):
    parts = [{"type": "thinking", "text": None}, {"type": "text", "text": "Don't run.\n 'Rest.'"}]
    assert response_text(f"[{between.join(map(repr, parts))}]", "row 2") == "Don't run.\n 'Rest.'"


def test_a_cell_is_never_run():
    cell = "[{'type': 'text', 'text': str(1 + 1)}]"
    assert response_text(cell, "row 2") == cell


def test_the_encoding_of_a_healthbench_file_is_said():
    read_cases([upload("prompt_id,prompt,x\n1,José fell.,y\n".encode("cp1252"))], notify=(notices := []).append)
    assert ["Windows-1252" in notice for notice in notices] == [True]
