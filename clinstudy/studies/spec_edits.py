"""Changes to a spec that its other settings must follow."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

from analysis.errors import InputError
from analysis.plan import comparison_name
from analysis.questions import Question
from analysis.spec import Spec, parse_spec
from analysis.spec.design import INSTRUCTIONS

Settings = dict[str, Any]  # a spec as `model_dump` gives it, while it is being changed
RATING_INSTRUCTIONS = (
    "You will read a case and then answer questions about what was written in response. Judge only what is on the"
    " page. You are not told how any response was produced. If a question lies outside your expertise, say so rather"
    " than guess. Please work alone."
)
USUAL_INSTRUCTIONS = (INSTRUCTIONS, RATING_INSTRUCTIONS)


def asks_about(spec: Spec, target: str) -> bool:
    return any(question.target == target for question in spec.questions)


def with_fitting_instructions(spec: Spec) -> Spec:
    """Until someone writes their own, the instructions speak of pairs only if responses are rated in no other way."""
    if spec.instructions not in USUAL_INSTRUCTIONS:
        return spec
    only_pairs = asks_about(spec, "pair") and not (asks_about(spec, "response") or asks_about(spec, "criterion"))
    return spec.model_copy(update={"instructions": INSTRUCTIONS if only_pairs else RATING_INSTRUCTIONS})


def rename_conditions(values: Settings, names: Mapping[str, str]) -> None:
    """The reference and the planned tests follow. `names` gives each remaining condition's name, by its old one."""
    rating = values["rating"]
    if rating["reference"] and rating["reference"] not in names:
        raise InputError(
            f"Not saved: {rating['reference']!r} is the reference, with which the others are compared."
            " Choose another under Pairs first."
        )
    rating["reference"] = names.get(rating["reference"], "")
    pairs = {
        f"{one} vs {other}": comparison_name(names[one], names[other])
        for one, other in permutations(names, 2)
        if (names[one], names[other]) != (one, other)
    }
    for test in _tests(values):
        test["comparison"] = pairs.get(test["comparison"], test["comparison"])
        test["candidate"] = names.get(test["candidate"], test["candidate"])


def with_question(spec: Spec, question: Question, instead_of: str | None = None) -> Spec:
    """Adds it at the end, or replaces the question of that key. Branches and planned tests follow a new key."""
    values = spec.model_dump()
    if instead_of is None:
        values["questions"].append(question.model_dump())
        return _checked(values)
    values["questions"][spec.question_keys.index(instead_of)] = question.model_dump()
    branches = [each["show_if"] for each in values["questions"] if each["show_if"]]
    for naming in (*branches, *_tests(values)):
        if naming["question"] == instead_of:
            naming["question"] = question.key
    return _checked(values)


def without_question(spec: Spec, key: str) -> Spec:
    if len(spec.questions) == 1:
        raise InputError("A study needs a question. Add another first, or edit this one.")
    if followers := [each.key for each in spec.questions if each.show_if and each.show_if.question == key]:
        raise InputError(f"The question {followers[0]!r} is shown after answers to {key!r}. Change or remove it first.")
    return with_questions(spec, [question for question in spec.questions if question.key != key])


def with_question_moved(spec: Spec, key: str, places: int) -> Spec:
    questions, index = list(spec.questions), spec.question_keys.index(key)
    questions.insert(max(0, index + places), questions.pop(index))
    return with_questions(spec, questions)


def with_questions(spec: Spec, questions: Sequence[Question]) -> Spec:
    return _checked(spec.model_dump() | {"questions": [question.model_dump() for question in questions]})


def _checked(values: Settings) -> Spec:
    if all(question["target"] != "pair" for question in values["questions"]):
        values["rating"] |= {"pairs": "all", "reference": "", "pairs_per_case": None}
    return parse_spec(values, "Not saved")


def _tests(values: Settings) -> list[Settings]:
    return [values["plan"]["primary"], *(values["plan"]["secondary"] or [])]
