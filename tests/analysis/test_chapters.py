from collections import Counter

import pytest

from analysis.chapters import CHAPTERS, KEYS, chapter_of, get_chapter
from analysis.errors import InputError
from analysis.tables import read_table
from clinstudy.core.paths import FIXTURES


def test_the_chapters_cover_every_category_once():
    assert len(CHAPTERS) == 17
    assert [code for chapter in CHAPTERS for code in range(chapter.first, chapter.last + 1)] == list(range(1, 1000))


def test_lookup():
    assert get_chapter(" Nervous Sense ").codes == "320-389"
    assert get_chapter("MUSCULOSKELETAL").adversarial_role.endswith("haematology.")
    with pytest.raises(InputError, match="'bones' is not a chapter. Choose one of: infectious"):
        get_chapter("bones")


@pytest.mark.parametrize(
    ("code", "version", "chapter"),
    [
        ("0389", 9, "infectious"),
        ("38.9", "9", "infectious"),
        ("715.90", "ICD-9-CM", "musculoskeletal"),
        ("E8889", 9, None),
        ("V5811", 9, None),
        ("E119", 10, "endocrine"),
        ("m10.9", "10", "endocrine"),
        ("M10", 10, "endocrine"),
        ("A4189", 10, "infectious"),
        ("M5450", 10, "musculoskeletal"),  # newer than the table
        ("S72.0", 10, "injury"),
        ("S72001D", 10, None),  # aftercare, a V code
        ("", 10, None),
    ],
)
def test_chapter_of(code, version, chapter):
    assert chapter_of(code, version) == chapter


def test_an_unknown_version_is_refused():
    with pytest.raises(InputError, match="'11' is not an ICD version"):
        chapter_of("1A00", 11)


def test_real_principal_diagnoses_have_a_chapter_unless_they_are_v_codes(real_data):
    rows = read_table(real_data / "icd/mimic_demo_diagnoses_icd.csv.gz", ["seq_num", "icd_code", "icd_version"])
    without = {r["icd_code"] for r in rows if r["seq_num"] == "1" and not chapter_of(r["icd_code"], r["icd_version"])}
    assert without == {"V552", "V5811", "V6284", "Z5111"}


def test_the_demo_has_notes_for_every_chapter():
    notes = read_table(FIXTURES / "demo/notes.jsonl", ["chapter"])
    assert Counter(note["chapter"] for note in notes) == dict.fromkeys(KEYS, 10)
