"""Which pairs raters are asked about, from the seal to a verified bundle."""

from collections import Counter

import pytest

from analysis.bundle.verify import verify
from analysis.errors import InputError
from analysis.spec import parse_spec
from analysis.spec.pairs import drawn_pairs
from clinstudy.lifecycle.unseal import unseal
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.listed_fields import case_for
from clinstudy.rating.participation import consent
from clinstudy.rating.simulation import rate_by_simulation
from clinstudy.results.export import export_study
from clinstudy.results.study_results import study_results
from tests.clinstudy import factories as make

MODELS = [f"model {number:02}" for number in range(12)]


def problems(study, folder):
    unseal(study, make.ACTOR)
    export_study(study, folder, make.ACTOR)
    with (folder / "bundle.zip").open("rb") as bundle:
        return verify(bundle, [study.fingerprint]).problems


@pytest.mark.parametrize(("conditions", "size", "cases"), [(3, 1, 10), (4, 4, 7), (12, 5, 41), (12, 66, 3)])
def test_a_sample_is_balanced(conditions, size, cases):
    named = [{"name": name} for name in MODELS[:conditions]]
    spec = parse_spec({"conditions": named, "rating": {"pairs": "sample", "pairs_per_case": size}})
    drawn = drawn_pairs(spec, "ab" * 32, [str(case) for case in range(cases)])
    counts = Counter(pair for pairs in drawn.values() for pair in pairs)
    assert {len(set(pairs)) for pairs in drawn.values()} == {size}
    assert max(counts.values()) - min(counts[pair] for pair in spec.compared) <= 1


@pytest.mark.parametrize(
    ("conditions", "rating", "comparisons", "per_case"),
    [(12, {"pairs": "sample", "pairs_per_case": 2}, 8, 2), (4, {"pairs": "reference", "reference": MODELS[2]}, 3, 3)],
)
def test_raters_judge_the_drawn_pairs_and_no_others(db, tmp_path, conditions, rating, comparisons, per_case):
    study = make.sealed(rows=make.response_rows(4, MODELS[:conditions]), rating=rating)
    raters = [make.rater(study), make.rater(study)]
    consent(raters[0])
    asked = [step["item"] for step in case_for(raters[0], 1)["questions"]]
    other = next(f"overall:{pair}" for pair in ("AB", "AC", "BC", "CD") if f"overall:{pair}" not in asked)
    assert len(asked) == per_case
    with pytest.raises(InputError, match="does not ask"):
        record(raters[0], [Change(1, "choice", other, "tie")], source="api", submitted_by="rater 1")
    for rater in raters:
        rate_by_simulation(rater)
    assert problems(study, tmp_path) == []
    results = study_results(study)
    assert len({row["comparison"] for row in results["preference"]}) == comparisons
    assert results["reliability"][0]["pairs"] == results["raters"][0]["assigned"] == 4 * per_case


def test_a_judgment_of_a_pair_that_was_not_drawn_fails_verification(db, tmp_path):
    study = make.sealed(rating={"pairs": "sample", "pairs_per_case": 1})
    shown = make.rater(study).assignments.first()
    for pair in ("AB", "AC"):
        shown.judgments.create(kind="choice", item=f"overall:{pair}", revision=1, value="tie", source="api")
    assert any("does not follow from the secret" in problem for problem in problems(study, tmp_path))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"conditions": [{"name": "only"}]}, "needs two conditions"),
        ({"rating": {"pairs": "sample"}}, "go together"),
        ({"rating": {"pairs": "reference", "reference": "other"}}, "one of the conditions"),
        ({"rating": {"pairs": "sample", "pairs_per_case": 4}}, "only 3 pairs"),
    ],
)
def test_a_design_that_cannot_be_run_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        parse_spec(spec)
