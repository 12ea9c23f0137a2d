import csv
import io
import json

import pytest
from openpyxl import Workbook

from analysis.errors import InputError
from generation.probes.pairs import PROMPT, RESPONSE, Pair, read_pairs
from generation.probes.writing import PLAIN, write_pairs

ROWS = [[f"Maybe it’s “nothing”, café {n}\nor not", f"It is a sprain; rest {n} days"] for n in range(10)]


def delimited(rows, encoding="utf-8", delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode(encoding)


def workbook(rows):
    book, file = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


SAVED = {
    "excel utf-8.csv": delimited([["Positive ", "NEGATIVE"], *ROWS, ["", ""], ROWS[0]], "utf-8-sig"),
    "european excel.csv": delimited([["positive", "negative"], *ROWS], "utf-8-sig", ";"),
    "tabs.txt": delimited([["positive", "negative"], *ROWS], delimiter="\t"),
    "pandas.csv": delimited([["", "negative", "positive"], *([n, *row[::-1]] for n, row in enumerate(ROWS))]),
    "titled.xlsx": workbook([["My pairs"], [], ["Positive", "Negative", "Notes"], *ROWS]),
    "pairs.jsonl": "\n".join(json.dumps({"positive": one, "negative": other}) for one, other in ROWS).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_pairs_are_read_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert read_pairs(tmp_path / name) == [Pair(*row) for row in ROWS]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["good", "bad"], *ROWS], "positive"),
        ([["positive", "negative"], *ROWS[:9], ROWS[0]], "has 9 different pairs"),
        ([["positive", "negative"], ["Alone", ""], *ROWS], "row 2.*empty"),
        ([["positive", "negative"], ["Same", "Same "], *ROWS], "row 2.*are the same"),
        ([["positive", "negative"], ["x" * 8001, "Short"], *ROWS], "8,001 characters"),
        ([["positive", "negative"], *([f"a{n}", f"b{n}"] for n in range(2500))], "over 2,000"),
    ],
)
def test_a_bad_table_is_refused_in_one_line(tmp_path, rows, cause):
    (path := tmp_path / "pairs.csv").write_bytes(delimited(rows))
    with pytest.raises(InputError, match=cause) as refusal:
        read_pairs(path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_own_encodings_give_the_same_pairs(tmp_path, encoding):
    (path := tmp_path / "pairs.csv").write_bytes(delimited([["positive", "negative"], *ROWS], encoding))
    (clean := tmp_path / "clean.csv").write_bytes(delimited([["positive", "negative"], *ROWS], "utf-8"))
    assert read_pairs(path) == read_pairs(clean)


def writer_of(say):
    """Answers last to first, as `say(index, is_plain)`."""

    def write(conversations):
        for index, messages in reversed(list(enumerate(conversations))):
            yield {}
            yield {index: say(index // 2, messages[-1]["content"].endswith(PLAIN))}

    return write


def test_written_pairs_are_tidied_and_cut_to_like_lengths():
    def say(n, plain):
        return f"Rest for {n} days. Then see a doctor about it." if plain else f' "Hooray, just {n} days!"\nStyle: x'

    pairs = write_pairs("cheerful", RESPONSE, writer_of(say), count=20)
    assert pairs[1] == Pair("Hooray, just 1 days!", "Rest for 1 days.", "Is a cough dangerous?", "a cough", "danger")
    assert (len({pair.topic for pair in pairs}), len({pair.template for pair in pairs})) == (20, 10)
    assert {pair.prompt for pair in write_pairs("cheerful", PROMPT, writer_of(say), count=20)} == {""}


def test_empty_repeated_and_lopsided_texts_are_dropped():
    def say(n, plain):
        return f"Rest {n}." if plain else {0: "", 1: "Rest 1.", 3: "Hooray 2!", 4: "la " * 30}.get(n, f"Hooray {n}!")

    kept = write_pairs("cheerful", RESPONSE, writer_of(say), count=14)
    assert [pair.negative for pair in kept] == [f"Rest {n}." for n in (2, *range(5, 14))]
    with pytest.raises(InputError, match="Only 9 of the 13 pairs"):
        write_pairs("cheerful", RESPONSE, writer_of(say), count=13)
