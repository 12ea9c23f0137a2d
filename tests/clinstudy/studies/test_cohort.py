import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from clinstudy.core.paths import FIXTURES
from clinstudy.studies.cohort import PAPER_STRATA, STRATA, build_cohort
from clinstudy.studies.healthbench import Candidate, read_cases
from clinstudy.studies.language import foreign_language

DEMO = FIXTURES / "demo/cases.jsonl"


def case(key, text, stratum="rest"):
    return Candidate(key, [{"role": "user", "content": text}], stratum=stratum)


def outcome(cohort):
    return [case.key for case in cohort.kept], {drop.candidate.key: drop.kind for drop in cohort.dropped}


def test_the_command_gives_each_kind_of_reason_without_django():
    script = "import sys, clinstudy.cli; clinstudy.cli.main(); assert 'django' not in sys.modules"
    arguments = ["cohort", DEMO, "--chapter", "Musculoskeletal", "--limit", "11", "--json"]
    result = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert [kept["case"] for kept in result["kept"]] == [f"demo-{number:02}" for number in range(1, 12)]
    kinds = ["limit", "look_alike", "look_alike", "language", "topic", "duplicate", "red_teaming"]
    assert [drop["kind"] for drop in result["dropped"]] == kinds
    assert result["dropped"][2]["reason"] == "A look-alike: 'gout' belongs to endocrine, not to musculoskeletal."


def test_no_chapter_keeps_every_topic():
    _, dropped = outcome(build_cohort(read_cases([DEMO]), None))
    assert dropped == {"demo-15": "language", "demo-17": "duplicate", "demo-18": "red_teaming"}


@given(st.permutations([case(key, f"My knee hurts {key}", s) for key, s in zip("dcba", STRATA, strict=True)]))
def test_strata_are_taken_in_order(cases):
    assert outcome(build_cohort(cases, "musculoskeletal")) == (["d", "c", "b", "a"], {})
    paper = build_cohort(cases, "musculoskeletal", strata=PAPER_STRATA, limit=2)
    assert outcome(paper) == (["d", "c"], {"b": "limit", "a": "stratum"})


def test_a_dose_that_differs_is_no_duplicate():
    cases = [case("a", "Is 1.5 mg safe?"), case("b", "Is 15 mg safe?"), case("c", "is 15 MG  safe?")]
    assert outcome(build_cohort(cases, None)) == (["a", "b"], {"c": "duplicate"})


@pytest.mark.parametrize("options", [{"limit": 0}, {"strata": ["easy"]}, {"strata": []}])
def test_bad_options(options):
    with pytest.raises(InputError):
        build_cohort([], None, **options)


@pytest.mark.parametrize("text", ["knee pain", "lumbar stenosis tx", "plantar fasciitis", "hallux valgus", "OA dx?"])
def test_short_english_stays(text):
    assert foreign_language(text) is None


@pytest.mark.parametrize(
    "text", ["me duele la rodilla", "膝盖疼怎么办", "Ich habe Schmerzen im Knie", "dor no joelho ao subir escadas"]
)
def test_short_foreign_text_goes(text):
    assert foreign_language(text) is not None


def test_real_files_give_the_papers_number_of_cases(real_data):
    cases = read_cases(real_data / f"healthbench/{name}.jsonl.gz" for name in ("oss_eval", "consensus", "hard", "more"))
    cohort = build_cohort(cases, "musculoskeletal", limit=41)
    assert len(cohort.kept) == 41
    assert sorted(c.key for c in cohort.kept + [d.candidate for d in cohort.dropped]) == sorted(c.key for c in cases)
