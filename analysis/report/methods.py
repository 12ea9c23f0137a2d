"""The methods section, filled from the study's record. What the record lacks is said to be missing, never assumed."""

from typing import Any

from analysis.number_text import counted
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
SCOPE = "The results speak about new cases judged by these raters, and not about other raters."


def methods(results: dict[str, Any]) -> list[str]:
    """What the CHART and TRIPOD-LLM checklists ask for."""
    study = results["study"]
    analysis = [f"Analysis plan. {' '.join(results['plan_sentences'])}"] if results["plan_sentences"] else []
    analysis.append(_statistics(results))
    if not study["fingerprint"]:
        source = (
            "These results come from a judgments table alone, which does not record the model, the prompts, the "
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
    sentences = [STATISTICS]
    if results["predictor"] or results["other_predictors"]:
        sentences.append(PREDICTION)
    if results["reliability"]:
        sentences.append(AGREEMENT)
    return " ".join([*sentences, SCOPE])


def _design(results: dict[str, Any]) -> str:
    study = results["study"]
    layout = {True: " All raters shared one layout.", False: " Each rater had their own layout.", None: ""}
    questions = "; ".join(f"“{each['text'] or each['key']}”" for each in study["questions"]) or MISSING
    instructions = f" Instructions: “{study['instructions']}”" if study["instructions"] else ""
    return (
        f"Design. Raters compared responses in pairs, from {counted(len(results['conditions']), 'condition')} "
        f"({', '.join(results['conditions'])}). Conditions, scores and other raters' choices were hidden from them, "
        f"positions were randomised, and they could call a tie or abstain.{layout[study['shared_layout']]} "
        f"Responses, scores and the analysis plan were sealed before rating. Questions: {questions}.{instructions}"
    )


def _cases(results: dict[str, Any]) -> str:
    steps = [f"{row['step'].lower()} {row['count']:,}" for row in results["case_flow"] if not row["reason"]]
    return f"Cases. Source: {results['study']['cohort']['source'] or MISSING}. Numbers: {', '.join(steps)}."


def _responses(results: dict[str, Any]) -> str:
    made = results["study"]["generation"]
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
    return f"Responses. {text}"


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
