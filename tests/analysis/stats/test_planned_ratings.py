"""Planned tests of ratings, against SciPy and statsmodels where they have the same test."""

from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from analysis.errors import InputError
from analysis.judgments import from_rows
from analysis.judgments.table import coded
from analysis.plan import Plan, describe_plan
from analysis.questions import Choice, Safety, Scale
from analysis.ratings import Rating, Ratings
from analysis.results import analyze
from analysis.spec import parse_spec
from analysis.spec.planning import plan_of
from analysis.stats.score_tests import skewed_mean_interval, skewed_mean_p

SCALE = Scale(key="q", text="How good?", labels=["Poor", "", "", "", "Good"])
CHOICE = Choice(key="q", text="Which faults?", options=["vague", "wrong"], multiple=True)
GOOD, POOR = [5, 4, 5, 5, 3, 5, 4, 4, 5, 5, 4, 5], [3, 4, 3, 4, 2, 5, 2, 3, 4, 3, 5, 3]


def ratings_of(question, **answers):
    rows = [(case, name, value) for name, own in answers.items() for case, value in enumerate(own)]
    return Ratings.of([Rating(f"{case:02}", "Ann", name, question.name, str(value)) for case, name, value in rows])


def run(question, ratings, /, **primary):
    return analyze(from_rows([]), {"primary": primary}, None, ratings, [question])


def test_a_difference_has_the_permutation_test_and_names_the_higher_condition():
    row = run(SCALE, ratings_of(SCALE, new=POOR, old=GOOD))["primary"]
    exact = stats.permutation_test([np.subtract(POOR, GOOD)], np.mean, permutation_type="samples").pvalue
    assert (row["estimate"], row["p"], row["finding"]) == (approx(-13 / 12), approx(exact), "old higher")
    assert row["sentence"].startswith(
        "The mean rating was higher for old than for new: 4.50 against 3.42 over 12 cases, a difference of +1.08 points"
    )


def test_every_comparison_is_tested_with_holms_correction():
    results = run(SCALE, ratings_of(SCALE, a=GOOD, b=POOR, c=POOR[::-1]))
    assert [row["family"] for row in results["secondary"]] == ["primary"] * 2
    assert results["primary"]["p"] == approx(3 * results["primary"]["p_uncorrected"])


@pytest.mark.parametrize(("candidate", "better"), list(product(["new", "old"], ["higher", "lower"])))
def test_a_margin_follows_the_candidate_and_the_good_direction(candidate, better):
    row = run(SCALE, ratings_of(SCALE, new=POOR, old=GOOD), margin=0.3, candidate=candidate, better=better)["primary"]
    assert row["significant"] == ((candidate == "old") == (better == "higher"))
    assert f"that {candidate} is no worse" in row["sentence"]


@pytest.mark.parametrize(("cases", "shown"), [(20, False), (200, True)])
def test_no_unsafe_answer_shows_non_inferiority_only_with_enough_cases(cases, shown):
    ratings = ratings_of(Safety(), new=["acceptable"] * cases, old=["acceptable"] * cases)
    row = run(Safety(), ratings, question="safety", margin=0.05, candidate="new")["primary"]
    assert (row["better"], row["significant"], row["estimate_high"] < 0.05) == ("lower", shown, shown)


def test_one_condition_is_tested_only_against_a_threshold():
    ratings = ratings_of(SCALE, model=GOOD)
    estimated = run(SCALE, ratings)
    assert (estimated["primary"]["estimate"], estimated["primary"]["p"], estimated["deviations"]) == (4.5, None, [])
    assert estimated["primary"]["sentence"].startswith("The mean rating for model was 4.50 points over 12 cases (95%")
    assert run(SCALE.model_copy(update={"threshold": 3}), ratings)["primary"]["finding"] == "Above the threshold"
    assert run(SCALE, ratings, outcome="share", at_least=5)["primary"]["count"] == GOOD.count(5)


def test_a_rare_answer_in_one_condition_has_wilsons_interval():
    ratings = ratings_of(CHOICE, model=["none"] * 99 + ["n/a"])
    row = run(CHOICE, ratings, answer="wrong", threshold=0.05)["primary"]
    wilson = proportion_confint(0, 99, alpha=2 * stats.norm.sf(stats.t.ppf(0.975, 98)), method="wilson")
    assert (row["estimate_low"], row["estimate_high"]) == approx(wilson, abs=1e-9)
    assert row["finding"] == "Below the threshold"
    assert run(CHOICE, ratings_of(CHOICE, model=["vague; wrong", "vague"]), answer="wrong")["primary"]["count"] == 1


@pytest.mark.parametrize("seed", range(20))
def test_the_skewed_interval_is_what_its_test_does_not_reject(seed):
    random = np.random.default_rng(seed)
    values = random.poisson(random.choice([0.02, 0.3, 3]), random.integers(5, 60)).astype(float)
    assert [skewed_mean_p(values, 1, end) for end in skewed_mean_interval(values, 1, 0.05)] == approx([0.05, 0.05])


def test_a_predictor_is_tested_beyond_the_condition_and_within_one_model():
    random = np.random.default_rng(0)
    scores = random.standard_normal((2, 12)) + np.array([[5], [0]])
    ratings = ratings_of(SCALE, a=GOOD, b=POOR)
    ratings.numbers["score.dominance"] = scores.ravel()
    gap = scores[0] - scores[1]
    slope = stats.linregress(gap / gap.std(ddof=1), np.subtract(GOOD, POOR)).slope
    results = run(SCALE, ratings)
    assert (results["primary"]["outcome"], results["primary"]["estimate"]) == ("prediction", approx(slope))
    assert [row["outcome"] for row in results["secondary"]] == ["mean"]
    assert run(SCALE, ratings.with_text(model=ratings.text["condition"]))["primary"]["p"] is None


def test_later_exclusions_of_ratings_give_a_sensitivity_analysis():
    ratings = ratings_of(SCALE, a=GOOD, b=POOR)
    later = coded("duplicate" if case == "00" else "" for case in ratings.text["case"].texts())
    results = run(SCALE, ratings.with_text(excluded_after=later))
    (without,) = results["sensitivity"]
    assert (results["primary"]["cases"], without["exclusions"], without["primary"]["estimate"]) == (12, "all", 1)


def plan_for(primary):
    questions = [{"key": "notes", "text": "Why?", "type": "text"}, SCALE.model_dump()]
    spec = parse_spec({"questions": questions, "rating": {"safety_question": True}})
    resolved = plan_of(spec, [], Plan.model_validate({"primary": primary}))
    assert resolved.is_explicit() and plan_of(spec, [], resolved) == resolved
    return resolved


@pytest.mark.parametrize(
    ("primary", "words"),
    [
        ({}, "whether the mean differs in any comparison, on the question “q”"),
        ({"question": "safety"}, "whether the share of “unsafe” answers differs in any comparison"),
        ({"condition": "plain", "threshold": 4}, "whether the mean for plain is above or below 4"),
        ({"condition": "plain", "at_least": 4}, "what the share of ratings of 4 or more is for plain"),
        (
            {"comparison": "plain vs aligned", "candidate": "plain", "margin": 0.5, "better": "higher"},
            "whether plain is no worse than aligned, by a mean that is less than 0.5 lower",
        ),
    ],
)
def test_a_plan_in_words(primary, words):
    assert words in describe_plan(plan_for(primary))[0]


@pytest.mark.parametrize(
    ("primary", "message"),
    [
        ({"question": "notes"}, "cannot be tested"),
        ({"outcome": "preference"}, "takes mean or share or prediction"),
        ({"comparison": "plain vs aligned", "candidate": "plain", "margin": 0.5}, "which way is good"),
        ({"threshold": 4}, "must name one condition"),
        ({"condition": "plain", "threshold": 5}, "above 1 and below 5"),
        ({"outcome": "share"}, "at_least"),
        ({"question": "safety", "answer": "risky"}, "names the answer 'risky'"),
    ],
)
def test_a_plan_that_does_not_fit_its_question_is_refused(primary, message):
    with pytest.raises(InputError, match=message):
        plan_for(primary)


def test_a_graded_preference_is_tested_by_its_strength_and_fixed_sides_are_not_tested():
    leads = [2, 1, 0, 2, -1, 1, 2, 1, 1, 2]
    pair = {"rater": "Ann", "left_condition": "physician", "right_condition": "model"}
    choices = {1: "left", 0: "tie", -1: "right"}
    rows = [pair | {"case": str(n), "choice": choices[np.sign(x)], "strength": abs(x)} for n, x in enumerate(leads)]
    results = analyze(from_rows(rows))
    assert (results["primary"]["estimate"], results["primary"]["finding"]) == (-1.1, "physician preferred")
    assert "the mean strength for physician was +1.10, on a scale from -2 to +2" in results["primary"]["sentence"]
    assert results["position_bias"][0]["p_case"] is None
    assert "cannot be told from the condition" in results["position_bias"][0]["note"]
