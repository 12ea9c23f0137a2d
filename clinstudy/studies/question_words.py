"""Types of question and their settings, in the words of the console and the pre-registration.

A type or setting that is not listed here goes by its own name, title and description.
"""

from typing import Any, NamedTuple

from pydantic.fields import FieldInfo

from analysis.questions import Item, Question
from analysis.questions.registry import spec_types
from analysis.spec import Spec


class Words(NamedTuple):
    label: str
    hint: str = ""


class Format(NamedTuple):
    """What an admin chooses when adding a question: a type, or a use of one that fixes its own settings."""

    key: str
    type: type[Question]
    words: Words
    fixed: dict[str, Any]


TYPES = {
    "preference": Words("Preference", "Which of two responses is better, and optionally by how much."),
    "ranking": Words("Ranking", "All of a case's responses in order. Quicker than many pairs."),
    "scale": Words("Scale", "One of 2 to 11 ordered points, such as from poor to excellent."),
    "choice": Words("Choice", "One of your own options, or several."),
    "number": Words("Number", "A number between two bounds, such as minutes of editing."),
    "text": Words("Free text", "The rater's own words."),
    "span": Words("Marked errors", "Passages that are wrong in a response, or left out from its source."),
}
RUBRIC = Words("Rubric", "Whether a response meets each line of its case's rubric.")
TARGETS = {
    "response": "each response",
    "case": "the case as a whole",
    "pair": "each pair of responses",
    "criterion": "each response and each line of the rubric",
}
SETTINGS = {
    "levels": Words("Answers to choose from", "With 3, either response or a tie. With 5 or 7, also by how much."),
    "labels": Words("Points", "One a line, from the lowest. For a point with no label, put a dash on its line."),
    "start": Words("Number of the first point"),
    "threshold": Words("Threshold", "Optional. The results also give the share of ratings at or above it."),
    "options": Words("Options", "One a line."),
    "multiple": Words("Several options may be chosen"),
    "minimum": Words("Lowest answer"),
    "maximum": Words("Highest answer"),
    "whole": Words("Whole numbers only"),
    "unit": Words("Unit", "Optional, such as minutes."),
    "categories": Words("Kinds of error", "One a line."),
    "omissions": Words("Raters also mark what a response leaves out from its source"),
    "omission_categories": Words("Kinds of omission", "One a line."),
    "severities": Words("Severities", "One a line, from the least."),
    "major_from": Words("Counts as major from", "One of the severities. Empty means the last."),
    "notes": Words("Raters may add a note to a passage"),
}


def formats() -> dict[str, Format]:
    found = {}
    for name, each in spec_types().items():
        found[name] = Format(name, each, TYPES.get(name, Words(name.capitalize())), {})
    found["rubric"] = Format("rubric", found["choice"].type, RUBRIC, {"target": "criterion"})
    return found


def format_of(question: Question) -> Format:
    return formats()["rubric" if (question.type, question.target) == ("choice", "criterion") else question.type]


def own_settings(form: Format) -> dict[str, FieldInfo]:
    """Those beyond what every question has, by their names in a spec."""
    fields = {} if form.fixed else form.type.model_fields
    return {field.alias or name: field for name, field in fields.items() if name not in Question.model_fields}


def setting_words(name: str, field: FieldInfo) -> Words:
    return SETTINGS.get(name) or Words(field.title or name.replace("_", " ").capitalize(), field.description or "")


def question_in_words(spec: Spec, question: Question) -> list[str]:
    """Every setting but its key and text, as sentences."""
    form, values = format_of(question), question.model_dump()
    sentences = [f"{form.words.label}, about {TARGETS[question.target]}."]
    for name, field in own_settings(form).items():
        label, value = setting_words(name, field).label, values[name]
        if value is True:
            sentences.append(f"{label}.")
        elif value is not False and value not in (None, "", []):
            sentences.append(f"{label}: {_written(value)}.")
    if question.help:
        sentences.append(f"Help: “{question.help}”")
    if not question.required:
        sentences.append("Optional.")
    if question.not_applicable:
        sentences.append("Offers “Not applicable”.")
    if branch := question.show_if:
        opener = spec.questions[spec.question_keys.index(branch.question)]
        labels = {option.value: option.label for option in opener.options(Item(opener))}
        answers = " or ".join(f"“{labels[answer]}”" for answer in branch.answers)
        sentences.append(f"Shown only if {branch.question} is {answers}.")
    return sentences


def _written(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(str(each) or "(no label)" for each in value)
    return f"{value:.15g}" if isinstance(value, float) else str(value)
