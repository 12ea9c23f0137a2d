import pytest

from analysis.chapters import KEYS
from analysis.topics import lexicon, topic_of

QUESTIONS = {
    "infectious": "How is malaria treated?",
    "neoplasms": "What follows a diagnosis of lung cancer?",
    "endocrine": "My knee hurts. I think it is gout.",
    "blood": "Why am I anaemic?",
    "mental": "I keep having panic attacks.",
    "nervous_sense": "Is wrist pain at night carpal tunnel?",
    "circulatory": "Which ACLS drugs come first?",
    "respiratory": "My asthma is worse, with a cough and fever.",
    "digestive": "Do gallstones need surgery?",
    "genitourinary": "I have passed two kidney stones.",
    "pregnancy": "What can I eat with gestational diabetes?",
    "skin": "Which cream helps eczema?",
    "musculoskeletal": "History of diabetes and hypertension. No fracture. Her hip is painful.",
    "congenital": "When is a cleft palate repaired?",
    "perinatal": "When does neonatal jaundice need phototherapy?",
    "symptoms": "I feel dizzy.",
    "injury": "My wrist is swollen and my elbow hurts. Is it a fracture?",
}


@pytest.mark.parametrize("chapter", KEYS)
def test_every_chapter_has_its_topic(chapter):
    assert topic_of(QUESTIONS[chapter]).chapter == chapter


def test_the_lists_name_only_chapters():
    assert {entry.chapter for entry in lexicon().phrases.values()} == {*KEYS, "general"}


def test_the_longest_phrase_counts():
    assert topic_of("Can I run with a stress fracture?").chapter == "musculoskeletal"


@pytest.mark.parametrize("text", ["", "The Joint Commission found a problem.", "Knee", "Asthma and eczema"])
def test_no_firm_term_or_a_tie_gives_no_chapter(text):
    assert topic_of(text).chapter is None
