"""The methods section, filled from the study's record. What the record lacks is said to be missing, never assumed."""

from typing import Any

from analysis.number_text import counted
from analysis.report.tables import each_question
from analysis.scores import DOMINANCE

MISSING = "not recorded"
STATISTICS = (
    "Statistics. Excluded judgments and abstentions leave every statistic. Ties are left out of shares and their "
    "tests, and stay in the agreement coefficients and the ranking. The case-level test is a permutation test that "
    "flips the sign of each case's total, so several judgments of one case never count as independent. A tested "
    "estimate's confidence interval holds the values that its test does not reject. For a share it is widened to "
    "Wilson's interval, at the sample size that clustering by case leaves, unless that would contradict the test. "
    "Other shares have that Wilson interval, and other intervals resample whole cases."
)
PREDICTION = (
    "The test that allows for the condition first centres gaps and votes within each comparison. Its estimate is the "
    "slope of a pair's net votes on its gap, per standard deviation of the gap."
)
AGREEMENT = (
    "Kappa and alpha take chance agreement from within each comparison, and the textbook values, which pool all "
    "pairs, stand beside them."
)
RATING_STATISTICS = (
    "Statistics. Excluded answers leave every statistic. The case-level test is a permutation test that flips the "
    "sign of each case's value, so several ratings of one case never count as independent. The confidence interval of "
    "a mean or a difference holds the values that this test does not reject, and is widened to allow for skew. A "
    "share has Wilson's interval, at the sample size that clustering by case leaves."
)
RATINGS = (
    "A condition's mean is the mean over cases of the mean over raters, and conditions are compared within the cases "
    "that have both. “Not applicable” and abstentions are missing, and counted."
)
RUBRICS = (
    "A rubric score is the points of the criteria met, over the sum of the positive points, among the criteria that "
    "the rater graded. The mean over cases is clipped to the range 0 to 1, and a case's score is not."
)
STRENGTHS = "A graded preference is also averaged as a signed strength, where a tie is 0."
RELIABILITY = (
    "Reliability of ratings is pooled across conditions. Krippendorff's alpha is ordinal for a scale, interval for a "
    "number and nominal for a choice, and its interval resamples whole cases. On a scale, Cohen's kappa and Gwet's "
    "AC2 have quadratic weights. The intraclass correlations are ICC(2,1) and ICC(2,k), of absolute agreement, where "
    "every rater rated every response, and otherwise ICC(1,1) and ICC(1,k)."
)
SCOPE = "The results speak about new cases judged by these raters, and not about other raters."


def methods(results: dict[str, Any]) -> list[str]:
    """What the CHART and TRIPOD-LLM checklists ask for."""
    study = results["study"]
    analysis = [f"Analysis plan. {' '.join(results['plan_sentences'])}"] if results["plan_sentences"] else []
    analysis.append(_statistics(results))
    if not study["fingerprint"]:
        source = (
            "These results come from a table of answers alone, which does not record the model, the prompts, the "
            "blinding, the raters' backgrounds or a registration."
        )
        return [source, *analysis]
    registration = (
        f"Registration and ethics. Fingerprint: {study['fingerprint']}. Sealed: {study['sealed_at'] or MISSING}. "
        f"Unsealed: {study['unsealed_at'] or MISSING}. Registration: {study['registration'] or MISSING}. "
        f"Ethics reference: {study['ethics_reference'] or MISSING}."
    )
    return [_design(results), _cases(results), _responses(results), _raters(results), *analysis, registration]


def _statistics(results: dict[str, Any]) -> str:
    pairs, types = each_question(results), {row["type"] for row in results["rated_questions"]}
    applies = {
        PREDICTION: pairs and (results["predictor"] or results["other_predictors"]),
        AGREEMENT: pairs and pairs[0]["reliability"],
        RATINGS: types,
        RUBRICS: "rubric" in types,
        STRENGTHS: any(row["measure"] == "strength" for row in results["differences"]),
        RELIABILITY: results["scale_reliability"],
    }
    sentences = [STATISTICS if pairs else RATING_STATISTICS, *(text for text in applies if applies[text])]
    return " ".join([*sentences, SCOPE])


def _design(results: dict[str, Any]) -> str:
    study = results["study"]
    layout = {True: " All raters shared one layout.", False: " Each rater had their own layout.", None: ""}
    questions = "; ".join(f"“{each['text'] or each['key']}”" for each in study["questions"]) or MISSING
    instructions = f" Instructions: “{study['instructions']}”" if study["instructions"] else ""
    task, ways_out = "compared responses in pairs", "call a tie or abstain"
    if not each_question(results):
        task, ways_out = "rated each response", "abstain"
    elif results["rated_questions"]:
        task = "rated each response and compared responses in pairs"
    blinding = "Conditions, scores and other raters' choices were hidden from them, positions were randomised,"
    if len(results["conditions"]) == 1:
        blinding = "Scores and other raters' answers were hidden from them,"
    return (
        f"Design. Raters {task}, from {counted(len(results['conditions']), 'condition')} "
        f"({', '.join(results['conditions'])}). {blinding} "
        f"and they could {ways_out}.{layout[study['shared_layout']]} "
        f"Responses, scores and the analysis plan were sealed before rating. Questions: {questions}.{instructions}"
    )


def _cases(results: dict[str, Any]) -> str:
    steps = [f"{row['step'].lower()} {row['count']:,}" for row in results["case_flow"] if not row["reason"]]
    return f"Cases. Source: {results['study']['cohort']['source'] or MISSING}. Numbers: {', '.join(steps)}."


def _responses(results: dict[str, Any]) -> str:
    made = results["study"]["generation"]
    origins = " ".join(f"{each['name']}: {each['origin']}" for each in results["study"]["conditions"] if each["origin"])
    if origins and not made:
        unknown = [each["name"] for each in results["study"]["conditions"] if not each["origin"]]
        rest = f" Those of {', '.join(unknown)} were imported, with no record of how they were made." if unknown else ""
        return f"Responses. {origins}{rest}"
    if not made:
        return (
            "Responses. They were imported, so the model's version, seed, temperature and token cap are not recorded."
        )
    fields = {
        "Model": "model",
        "Version": "revision",
        "Seed": "seed",
        "Temperature": "temperature",
        "Token cap": "max_tokens",
    }
    text = " ".join(f"{label}: {MISSING if made[key] in (None, '') else made[key]}." for label, key in fields.items())
    if made["token_ceiling"]:
        text += f" A response that reached the cap was continued, to at most {made['token_ceiling']:,} tokens."
    if results["predictor"] == DOMINANCE:
        layer = "the peak layer" if made["peak_layer"] is None else f"layer {made['peak_layer']}"
        text += (
            f" Concept dominance is the mean, over a response's tokens at {layer}, of the projection on the "
            f"{made['target'] or 'target'} concept minus the mean projection on all concepts."
        )
    return f"Responses. {text} {origins}".strip()


def _raters(results: dict[str, Any]) -> str:
    active = [row for row in results["raters"] if row["analysed"]]
    simulated = sum(row["simulated"] for row in active)
    text = f"Raters. The analysis has {counted(len(active), 'rater')}"
    if simulated:
        text += f" ({simulated} simulated)"
    for field in ("specialty", "experience"):
        given = sorted({row[field] for row in active if row[field] and not row["simulated"]})
        text += f". {field.capitalize()}: {'; '.join(given) or MISSING}"
    return f"{text}."
