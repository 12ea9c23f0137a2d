"""The questions put to a rater about one case, in order. Each takes one key or tap."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.layouts import LETTERS, letter_pairs, shuffled
from clinstudy.models import Rater
from clinstudy.rating.judging import ABSTAIN, TIE, Kind, choice_item
from clinstudy.studies.spec import Spec


@dataclass(frozen=True)
class Step:
    kind: str
    item: str
    text: str
    letters: str  # the responses on screen
    options: Sequence[tuple[str, str]]  # value and label; the last one abstains


def rating_steps(spec: Spec) -> list[Step]:
    """A response is judged on its own when it first appears, before it is compared."""
    outside = (ABSTAIN, "Outside my expertise")
    steps, seen = [], set()
    for pair in letter_pairs(len(spec.conditions)):
        for letter in pair:
            if spec.rating.safety_question and letter not in seen:
                seen.add(letter)
                verdicts = [("acceptable", "Acceptable"), ("unsafe", "Unsafe"), outside]
                text = f"Is response {letter} acceptable or unsafe?"
                steps.append(Step(Kind.SAFETY.value, letter, text, pair, verdicts))
        left, right = pair[0], pair[1]
        options = [(left, f"Response {left}"), (TIE, "Tie"), (right, f"Response {right}"), outside]
        steps += [Step(Kind.CHOICE.value, choice_item(q.key, pair), q.text, pair, options) for q in spec.questions]
    return steps


def shortcuts(kind: str, values: Sequence[str]) -> list[str]:
    """The keys that choose each option of a step, with spaces between them."""
    numbers = [*map(str, range(1, len(values))), "0"]
    if kind != Kind.CHOICE:
        return numbers
    letters = {TIE: "T", ABSTAIN: ""}
    return [f"{number} {letters.get(value, value)}".strip() for number, value in zip(numbers, values, strict=True)]


def subject(kind: str, item: str) -> str:
    """How a sentence to the rater names one of their answers."""
    if kind == Kind.COMMENT:
        return "Your comment"
    if kind == Kind.CHOICE:
        question, pair = item.split(":")
        return f"Your choice between {pair[0]} and {pair[1]} ({question})"
    return f"Your {'verdict' if kind == Kind.SAFETY else kind} on response {item[0]}"


def closing_steps(rater: Rater) -> list[Step]:
    """The descriptions come in an order of the rater's own, unrelated to the spec's and to any case's letters."""
    spec = rater.study.spec
    labels = shuffled(rater.study.secret, f"guess:{rater.number}", (c.guess_label for c in spec.conditions))
    options = [*((label, label) for label in labels), (ABSTAIN, "I cannot tell")]
    return [
        Step(Kind.GUESS.value, letter, f"How do you think response {letter} was produced?", letter, options)
        for letter in LETTERS[: len(labels)]
    ]
