import csv
import gzip
import random
import tracemalloc
from collections import Counter

import pytest

from analysis.chapters import KEYS
from analysis.errors import InputError
from generation.centers.corpus import read_corpus


def table(path, header, rows):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def notes_of(corpus):
    return corpus.selection + corpus.evaluation


def test_joins_mimic_on_the_principal_diagnosis_in_both_icd_versions(tmp_path):
    codes = [("0389", 9), ("A419", 10), ("2749", 9), ("M109", 10), ("E119", 10), ("E8490", 9), ("V3000", 9)] * 2
    diagnoses = [(n, 100 + n, 1, *code) for n, code in enumerate(codes)] + [(0, 100, 2, "4280", 9)]
    notes = [(f"{n}-DS", n, 100.0 + n, f"note {n}\nline two") for n in range(len(codes) + 1)]

    corpus = read_corpus(
        table(tmp_path / "discharge.csv.gz", "note_id subject_id hadm_id text", notes),
        table(tmp_path / "diagnoses_icd.csv.gz", "subject_id hadm_id seq_num icd_code icd_version", diagnoses),
    )

    assert {int(note.text.split()[1]): note.label for note in notes_of(corpus)} == (
        dict.fromkeys([0, 1, 7, 8], "infectious") | dict.fromkeys([2, 3, 4, 9, 10, 11], "endocrine")
    )
    assert corpus.skipped == {"no label, or a code outside the chapters": 5}
    assert corpus.left_out == dict.fromkeys(set(KEYS) - {"infectious", "endocrine"}, 0)


def test_takes_one_note_of_a_patient_up_to_the_cap_whatever_the_order(tmp_path):
    rows = [(f"patient {n // 3} note {n}", "ab"[n % 2], n // 3) for n in range(150)]
    first = read_corpus(table(tmp_path / "1.csv", "text label patient", rows), per_label=10)
    random.Random(0).shuffle(rows)

    assert read_corpus(table(tmp_path / "2.csv", "text label patient", rows), per_label=10) == first
    assert read_corpus(tmp_path / "2.csv", per_label=10, seed=1) != first
    assert len({note.text.split()[1] for note in notes_of(first)}) == 20
    assert Counter(n.label for n in first.selection) == Counter(n.label for n in first.evaluation) == {"a": 5, "b": 5}
    assert first.skipped == {"another note of the same patient": 100, "over the cap for a label": 30}


def test_merges_spellings_drops_copies_and_names_small_labels(tmp_path):
    labels = ["Neoplasms", "140-239", " neoplasms", "NEOPLASMS", "Rare one", "rare one", "rare one", "rare_one", "x"]
    rows = [(f"text\n{n}", label) for n, label in enumerate(labels)] + [("text\r\n0", "Neoplasms"), ("", "x")]

    corpus = read_corpus(table(tmp_path / "notes.csv", "Text Chapter", rows))

    assert (corpus.labels, corpus.left_out) == (("neoplasms", "rare one"), {"x": 1})
    assert corpus.skipped == {"a repeated text": 1, "no text": 1}


def test_a_file_of_one_icd_version_needs_no_version_column(tmp_path):
    rows = [(f"text {n}", code) for n, code in enumerate(["E11.9", "I50.9"] * 4)]
    assert read_corpus(table(tmp_path / "notes.csv", "text code", rows)).labels == ("endocrine", "circulatory")


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("text code", [("SECRET", "428.0"), ("SECRET", "I50"), ("SECRET", "E849")], "row 4.*both have E and V"),
        ("text code version", [("a", "428.0", "SECRET")], "row 2, column 'icd_version': write 9 or 10"),
        ("text hadm_id", [("SECRET", 1)], "--diagnoses"),
        ("text label", [("a", "SECRET " * 20)], "at most 80 characters"),
        ("text label", [(f"SECRET {n}", "a") for n in range(5)], "has 1 labels with notes from 4 or more"),
    ],
)
def test_refuses_without_quoting_a_note(tmp_path, header, rows, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_corpus(table(tmp_path / "notes.csv", header, rows))
    assert "SECRET" not in str(refusal.value)


def test_holds_only_the_chosen_texts(tmp_path):
    path = table(tmp_path / "notes.csv", "text label", ((f"{n} " + "word " * 4000, n % 2) for n in range(2000)))
    tracemalloc.start()
    read_corpus(path, per_label=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 4
