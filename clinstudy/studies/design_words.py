"""A design's conditions, pairs and rating settings, in the words of the console and the pre-registration."""

from analysis.spec import Condition, Spec
from clinstudy.studies.spec_edits import asks_about


def outside_origin(condition: Condition) -> str:
    """Of responses that no local model wrote."""
    if not (hosted := condition.hosted):
        return "Imported"
    settings = (f"{name} {value}" for name, value in hosted.sampling.items())
    return ", ".join([f"{hosted.model}, hosted at {hosted.endpoint}", *settings])


def written_locally(spec: Spec, condition: Condition) -> bool:
    """A hosted condition's local model only traces its replies."""
    return bool(spec.model_of(condition)) and not condition.hosted


def origin(spec: Spec, condition: Condition) -> str:
    if not written_locally(spec, condition):
        return outside_origin(condition)
    parts = [spec.model_of(condition).rpartition("/")[2]]
    if condition.steer:
        parts.append(f"steered along {condition.steer.label or spec.target} at dose {condition.steer.dose:g}")
    if condition.best_of > 1:
        parts.append(f"best of {condition.best_of} by dominance")
    return ", ".join(parts)


def pairs_in_words(spec: Spec) -> list[str]:
    if not asks_about(spec, "pair"):
        return []
    rating, possible = spec.rating, len(spec.compared)
    compared = f"Each other condition is compared with {rating.reference}, the reference."
    sentences = [compared if rating.reference else "Every condition is compared with every other."]
    if rating.pairs_per_case:
        sentences.append(
            f"Pairs in each case: {rating.pairs_per_case} of {possible}. The seal draws them, so that every pair has"
            " equally many cases, to within one."
        )
    else:
        sentences.append(f"Pairs in each case: {possible}.")
    return sentences


def _blinding(spec: Spec) -> str:
    if asks_about(spec, "pair"):
        return "Raters compare responses two at a time under the letters alone, and may answer tie or abstain."
    if len(spec.conditions) == 1:
        return "Raters see one response to each case, are not told its source, and may abstain."
    return "Raters see the responses under letters alone, and may abstain."


def rating_in_words(spec: Spec) -> list[str]:
    rating = spec.rating
    layout = "order and lettering" if len(spec.conditions) > 1 else "order of cases"
    sentences = [
        f"Raters per case: {rating.raters_per_case}, with balanced overlap."
        if rating.raters_per_case
        else "Every rater rates every case.",
        _blinding(spec),
        f"All raters share one random {layout}."
        if rating.shared_layout
        else f"Each rater has their own random {layout}.",
        rating.show_rubric and "Raters see each case's rubric.",
        rating.plain_text and "Responses are shown as plain text, with no formatting.",
        rating.safety_question and "Raters also judge each response acceptable or unsafe.",
        rating.tags and f"Raters may tag passages as: {', '.join(rating.tags)}.",
        rating.practice_cases and f"Unscored practice cases: {rating.practice_cases}.",
        rating.repeats and f"Hidden repeats, used only for a rater's own consistency: {rating.repeats}.",
        rating.guess_cases and f"Cases in which raters guess the conditions at the end: {rating.guess_cases}.",
        "Unsealing needs two admins." if spec.second_approval else "One admin can unseal.",
    ]
    return [sentence for sentence in sentences if isinstance(sentence, str)]
