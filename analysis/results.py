"""The one analysis behind the results page, the exports, `clinstudy analyze` and `clinstudy verify`."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.judgments import Judgments
from analysis.method import HISTORY
from analysis.number_text import counted
from analysis.plan import DEFAULT_QUESTION, Plan, describe_plan, resolve_plan
from analysis.questions import Guess, Question, Safety, Tag
from analysis.questions.outcomes import Outcomes, measurable_in_tables
from analysis.questions.overview import rating_results
from analysis.questions.results import always_asked, rated
from analysis.questions.safety import ACCEPTABLE, UNSAFE
from analysis.ratings import Rating, Ratings
from analysis.record import Record
from analysis.report.tables import planned_rows
from analysis.result_types import Results
from analysis.stats import conduct, flow, prediction, preference, ranking, reliability
from analysis.stats.planned import planned_tests
from analysis.stats.votes import Row, Votes
from analysis.stats.work import Work

# Results are rounded to this many digits, because later digits differ between processors.
DIGITS = 10
DESCRIBED = {
    "title", "fingerprint", "sealed_at", "unsealed_at", "registration", "ethics_reference",
    "instructions", "shared_layout", "questions", "conditions", "generation", "cohort",
}  # fmt: skip


def analyze(
    table: Judgments,
    plan: Plan | Mapping[str, Any] | None = None,
    record: Record | Mapping[str, Any] | None = None,
    ratings: Ratings | None = None,
    asked: Sequence[Question] = (),
) -> Results:
    """Every statistic, as plain JSON. The same input gives the same result.

    The top-level tables are for the primary question and predictor. A value that is undefined is None, and a `note`
    beside it or an entry in `notes` says why. `ratings` holds the answers to the questions in `asked` that are not
    about a pair.
    """
    study = Record.model_validate(record or {})
    given = None if plan is None else Plan.model_validate(plan)
    if ratings is None:
        asked, ratings = _side_answers(study)
    ratings, rated_keys = ratings.in_order(), [each.key for each in rated(asked)]
    questions = list(dict.fromkeys([each.key for each in study.questions] + table.questions + rated_keys))
    questions = questions or [DEFAULT_QUESTION]
    compared = [name for name in questions if name not in rated_keys]
    conditions = list(dict.fromkeys([each.name for each in study.conditions] + table.conditions + ratings.conditions))
    plan = explicit_plan(given, table, compared, conditions, ratings, asked)
    work = Work.of(table, ratings, [each.name for each in always_asked(asked)])
    question = (plan and plan.primary.question) or questions[0]
    predictor = (plan and plan.primary.predictor) or table.primary_predictor
    included = ~table.text["excluded"].filled()
    votes_on = _votes_by_question(table, included)
    outcomes = Outcomes(table, included, ratings, ~ratings.text["excluded"].filled(), asked)
    tests = planned_tests(plan, votes_on, outcomes.of) if plan else {"primary": None, "secondary": []}
    raters = flow.rater_table(work, study)
    results = {
        "format_version": HISTORY.version,
        "study": study.model_dump(include=DESCRIBED),
        "simulated_raters": [row["rater"] for row in raters if row["simulated"]],
        "conditions": conditions,
        "predictor": predictor,
        "plan": plan and plan.model_dump(),
        "plan_source": "default" if given is None else "sealed" if study.fingerprint else "supplied",
        "plan_sentences": describe_plan(plan) if plan else [],
        **tests,
        **_question(question, votes_on(question), predictor),
        "other_questions": [_question(name, votes_on(name), predictor) for name in compared if name != question],
        "sensitivity": _sensitivity(table, plan, question, predictor, ratings, asked),
        "consistency": conduct.consistency(study),
        "rating_consistency": conduct.rating_consistency(study),
        **rating_results(table, ratings, asked, conditions),
        "case_flow": flow.case_flow(work, study),
        "judgment_flow": flow.judgment_flow(work, study),
        "raters": raters,
        "exclusions": flow.exclusion_table(work, study),
        "deviations": flow.deviations(work, study, plan, planned_rows(tests)),
    }
    return plain(results)


def _side_answers(study: Record) -> tuple[Sequence[Question], Ratings]:
    """Beside a bare table, a record may list these answers."""
    safety, tag = Safety(), Tag(tags=[])
    guess = Guess(conditions={each.guessed: each.guessed for each in study.guesses})
    rows = [
        Rating(*each[:3], safety.name, UNSAFE if each.unsafe else ACCEPTABLE) for each in study.included(study.safety)
    ]
    rows += [Rating(*each[:3], tag.name, each.tag, part=str(n)) for n, each in enumerate(study.included(study.tags))]
    rows += [Rating(*each[:3], guess.name, each.guessed) for each in study.included(study.guesses)]
    return [safety, tag, guess], Ratings.of(rows)


def results_json(results: Mapping[str, Any]) -> str:
    return json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False) + "\n"


def explicit_plan(
    plan: Plan | None,
    table: Judgments,
    compared: list[str],
    conditions: list[str],
    ratings: Ratings,
    asked: Sequence[Question],
) -> Plan | None:
    """A sealed plan is taken as it is: if the data lack what it names, its tests say so."""
    if plan and plan.is_explicit():
        return plan
    if len(conditions) < 2 and compared:
        return None
    questions = measurable_in_tables(table, compared, ratings, asked)
    scores = [name.removeprefix("score.") for name in ratings.numbers if name.startswith("score.")]
    predictors = list(dict.fromkeys([*table.gaps, *scores]))
    return resolve_plan(plan or Plan(), questions, conditions, predictors, table.primary_predictor)


def _votes_by_question(table: Judgments, included: NDArray[np.bool_]) -> Callable[[str], Votes]:
    return cache(lambda question: Votes.of(table, question, included))


def _question(name: str, votes: Votes, predictor: str | None) -> Row:
    others = [other for other in votes.table.gaps if other != predictor]
    tables = {
        "question": name,
        "counts": _counts(votes),
        **prediction.prediction_tables(votes, predictor),
        "rivals": prediction.rivals(votes, predictor),
        "preference": preference.preference_table(votes),
        "ranking": ranking.ranking(votes),
        "adjusted_ranking": ranking.adjusted_ranking(votes),
        "inter_rater": reliability.inter_rater(votes),
        "reliability": reliability.reliability(votes),
        "disagreement_summary": reliability.disagreement_summary(votes),
        "disagreements": reliability.disagreements(votes),
        "position_bias": preference.position_bias(votes),
        "circular": preference.circular_preferences(votes),
        "time": conduct.time_per_judgment(votes),
        "other_predictors": [{"predictor": other} | prediction.prediction_tables(votes, other) for other in others],
        "by_model": _by_model(votes, predictor),
    }
    return tables | {"notes": _notes(tables, votes, predictor)}


def _counts(votes: Votes) -> Row:
    distinct = {
        name: np.count_nonzero(np.bincount(codes)) for name, codes in (("cases", votes.case), ("raters", votes.rater))
    }
    return {"judgments": len(votes), "ties": np.count_nonzero(votes.vote == 0)} | distinct


def _main_tables(votes: Votes, predictor: str | None) -> Row:
    return {
        "counts": _counts(votes),
        "agreement_by_gap": prediction.agreement_by_gap(votes, predictor) if predictor else [],
        "preference": preference.preference_table(votes, by_rater=False),
    }


def _by_model(votes: Votes, predictor: str | None) -> list[Row]:
    """In a study of several models, the pairs whose two responses come from the same one."""
    left, right = (votes.table.text[f"{side}_model"] for side in ("left", "right"))
    models = {code: name for code, name in enumerate(left.values) if name}
    if len(models) < 2:
        return []
    model = np.where(left.codes == right.codes, left.codes, -1)[votes.row]
    present = [code for code in np.unique(model) if code in models]
    return [{"model": models[code]} | _main_tables(votes[model == code], predictor) for code in present]


def _sensitivity(
    table: Judgments,
    plan: Plan | None,
    question: str,
    predictor: str | None,
    ratings: Ratings,
    asked: Sequence[Question],
) -> list[Row]:
    """The main results again, wherever another choice of exclusions changes the judgments or the ratings."""
    if not plan or plan.primary.outcome == "none":
        return []
    analyses = []
    for name, reasons in {"none": [], "all": ["excluded", "excluded_after"]}.items():
        judgments, rows = _kept(table, reasons), _kept(ratings, reasons)
        if (judgments != _kept(table, ["excluded"])).any() or (rows != _kept(ratings, ["excluded"])).any():
            votes_on = _votes_by_question(table, judgments)
            tests = planned_tests(plan, votes_on, Outcomes(table, judgments, ratings, rows, asked).of)
            analyses.append({"exclusions": name} | tests | _main_tables(votes_on(question), predictor))
    return analyses


def _kept(table: Judgments | Ratings, reasons: list[str]) -> NDArray[np.bool_]:
    """The rows that have no reason for exclusion in these columns."""
    kept = np.ones(len(table), dtype=bool)
    for column in reasons:
        kept &= ~table.text[column].filled()
    return kept


def _notes(tables: Row, votes: Votes, predictor: str | None) -> dict[str, str]:
    """Why a table is empty or cut short, by its key."""
    if not len(votes):
        return {"counts": "There are no judgments to analyse: none were made, or all are abstentions or excluded."}
    notes, raters = {}, tables["counts"]["raters"]
    if predictor is None:
        notes["agreement_by_gap"] = "There are no scores to predict from, so the results are about preferences alone."
    elif not tables["rivals"]:
        notes["rivals"] = "There are no response lengths (left_score.length, right_score.length) to compare with."
    if not tables["reliability"]:
        cause = "There is only one rater" if raters == 1 else "No pair was judged by two raters"
        notes["reliability"] = f"{cause}, so agreement between raters cannot be measured."
    elif raters > reliability.MAX_RATERS_WITH_INTERVALS:
        notes["inter_rater"] = f"With {raters:,} raters, only the coefficients for all raters together have intervals."
        if raters > reliability.MAX_PAIRED_RATERS:
            notes["inter_rater"] += f" Pairs are listed for the {reliability.MAX_PAIRED_RATERS} most active."
    disputed = sum(row["pairs"] - row["unanimous"] for row in tables["disagreement_summary"][:1])
    if disputed > len(tables["disagreements"]):
        notes["disagreements"] = f"The first {len(tables['disagreements'])} of {counted(disputed, 'pair')} are listed."
    return notes


def plain(value: Any) -> Any:
    """NumPy's values as Python's, rounded, and NaN as None."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return float(f"{value:z.{DIGITS}g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value
