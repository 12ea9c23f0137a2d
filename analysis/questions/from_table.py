"""Reading a ratings table: its questions, from a spec or else from its values, and each value as a study stores it."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from analysis.errors import InputError
from analysis.judgments.columns import NO, YES
from analysis.judgments.table import Coded, coded
from analysis.plan import Measurable, alphabetical
from analysis.questions import Choice, Comment, FreeText, Item, Number, Question, Safety, Scale, Tag
from analysis.questions.base import ABSTAIN, NOT_APPLICABLE, OUTSIDE_MY_EXPERTISE
from analysis.questions.choice import MET, NONE_OF_THESE, NOT_MET, SEPARATOR
from analysis.questions.span import Span, SpanNote
from analysis.ratings import Ratings
from analysis.ratings.read import RatingsFile, open_ratings
from analysis.ratings.table import MISSING, distinct_rows
from analysis.tables import AS_IT_IS, Notify, Reading, Source, ignore, name_key, parse_number
from analysis.tables.cells import SPREADSHEET_ERRORS, shown

RUBRIC, SEVERAL = "rubric", "multiple choice"
MISTYPED = 0.05  # up to this share of a rubric's verdicts are taken for slips, and more for an option of their own
MAX_OPTIONS = 50  # a column with more distinct words is free text
# By `name_key`, which makes nothing of a hyphen alone.
WAYS_OUT = dict.fromkeys(["n/a", "na", "#n/a", "notapplicable", "nan", "null", "", "–", "—"], NOT_APPLICABLE.value)
WAYS_OUT |= dict.fromkeys([ABSTAIN, "abstained", name_key(OUTSIDE_MY_EXPERTISE.label)], ABSTAIN)
VERDICTS = dict.fromkeys([*NO, "notmet", "unmet"], NOT_MET) | dict.fromkeys([*YES, MET], MET)


class Rated(NamedTuple):
    ratings: Ratings
    asked: list[Question]


class _Spelling(NamedTuple):
    """One way in which a question's answers are written."""

    text: str
    row: int  # the first that has it
    rows: int


class _BareScale(Scale):
    """A table does not say which points a scale has, only which were given."""

    labels: list[str] = []

    def measurable(self) -> Measurable:
        any_scale = Scale.model_construct(key=self.key, text=self.text, target=self.target, labels=["", ""])
        return replace(any_scale.measurable(), limits=(-math.inf, math.inf), step=0)


def table_type(question: Question) -> str:
    """As the column `question.type` and the results name it."""
    if isinstance(question, Choice) and question.is_rubric:
        return RUBRIC
    return SEVERAL if isinstance(question, Choice) and question.multiple else question.type


def read_ratings(
    source: Source, asked: Sequence[Question] = (), notify: Notify = ignore, reading: Reading = AS_IT_IS
) -> Rated:
    """Reads a table. A question among `asked` takes its settings from there, and its answers must fit."""
    known = {question.name.casefold(): question for question in asked if not question.compares}
    with open_ratings(source, notify, reading) as file:
        text = file.ratings.text
        first, places = distinct_rows(text["question"], text["value"])
        spellings: list[list[_Spelling]] = [[] for _ in text["question"].values]
        for row, rows in zip(first.tolist(), np.bincount(places).tolist(), strict=True):
            spellings[text["question"].codes[row]].append(_Spelling(text["value"].at(row), row, rows))
        questions = []
        stored: dict[int, str] = {}  # by a spelling's first row
        for name, own in zip(text["question"].values, spellings, strict=True):
            if question := known.get(name.casefold()):
                values = [_as_asked(question, each, file) for each in own]
            else:
                if known:
                    notify(f"The spec has no question {shown(name)}, so its type is taken from the table.")
                question, values = _inferred(name, own, file, notify)
            questions.append(question)
            stored |= {each.row: value for each, value in zip(own, values, strict=True)}
    ratings = file.ratings.with_text(
        question=Coded(text["question"].codes, [question.name for question in questions]),
        value=coded(stored[row] for row in first.tolist()).take(places),
    )
    return Rated(ratings, questions)


def _is_number(text: str) -> bool:
    try:
        return parse_number(text, "", decimal_comma=True) is not None
    except InputError:
        return False


def _plain(each: _Spelling, file: RatingsFile, as_number: bool) -> str:
    if way_out := WAYS_OUT.get(name_key(each.text)):
        return way_out
    if each.text in SPREADSHEET_ERRORS:
        cause = f"the cell holds a spreadsheet's error, {each.text}. Put the value there, or delete the row."
        raise InputError(f"{file.where(each.row, 'value')}: {cause}")
    return f"{file.number(each.row):z.15g}" if as_number and _is_number(each.text) else each.text


def _as_asked(question: Question, each: _Spelling, file: RatingsFile) -> str:
    """An option may be given by its value or its label, in any letter case."""
    parts = file.ratings.text["part"]
    if question.erasable or (question.has_parts and (question.only_parts or parts.at(each.row))):
        return each.text
    item = Item(question, "A")
    meant = {words.casefold(): option.value for option in question.options(item) for words in option[:2]}
    if isinstance(question, Scale):
        meant = dict(zip(map(str.casefold, question.labels), map(str, question.points), strict=True)) | meant
    if each.text.casefold() in meant:
        return meant[each.text.casefold()]
    if (value := _plain(each, file, as_number=True)) in MISSING:
        return value
    if table_type(question) == RUBRIC:
        value = VERDICTS.get(name_key(value), value)
    if table_type(question) == SEVERAL:
        value = SEPARATOR.join(meant.get(piece.casefold(), piece) for piece in _pieces(value))
    try:
        return question.parse(item, value)
    except InputError as error:
        raise InputError(f"{file.where(each.row, 'value')}, on {question.name!r}: {error}") from None


def _pieces(value: str) -> list[str]:
    return [piece.strip() for piece in value.split(SEPARATOR.strip()) if piece.strip()]


def _inferred(name: str, own: list[_Spelling], file: RatingsFile, notify: Notify) -> tuple[Question, list[str]]:
    """The questions are built unchecked, because a table need not keep to a spec's limits on names and options."""
    text, row = file.ratings.text, own[0].row
    declared = text["question.type"].at(row).casefold() if "question.type" in text else ""
    target = "response" if text["condition"].at(row) else "case"
    settings: dict[str, Any] = {"key": name, "text": name, "target": target}
    given = [each for each in own if name_key(each.text) not in WAYS_OUT]
    as_written = [each.text for each in own]
    for built_in in (Safety(), Comment()):
        if name == built_in.name:
            return built_in, [_as_asked(built_in, each, file) for each in own]
    if name == Tag(tags=[]).name:
        return Tag.model_construct(tags=as_written), as_written
    if declared == "span":
        span = Span.model_construct(**settings)
        return span, [_as_asked(span, each, file) for each in own]
    if declared == "span_note":
        return SpanNote.model_construct(key=name.removesuffix(".span_note"), text=name), as_written
    if declared == RUBRIC or (not declared and _grades_criteria(given, file.ratings, row)):
        settings["target"] = "criterion"
        rubric = Choice.model_construct(options=[MET, NOT_MET], **settings)
        return rubric, [_as_asked(rubric, each, file) for each in own]
    words = [each for each in given if not _is_number(each.text)]
    if declared in ("scale", "number") and words:
        raise InputError(f"{file.where(words[0].row, 'value')}: {shown(words[0].text)} is not a number.")
    if declared in ("", "scale", "number") and not words:
        numeric = Number.model_construct if declared == "number" else _BareScale.model_construct
        return numeric(**settings), [_plain(each, file, as_number=True) for each in own]
    if declared in ("", "choice", SEVERAL):
        options, values = _options(own, file, declared == SEVERAL)
        if not declared and len(words) < len(given):
            notify(
                f"{file.where(words[0].row, 'value')}: {shown(words[0].text)} is not a number, so {shown(name)} gets "
                "no means. If it is a scale, correct that cell."
            )
        if len(options) <= MAX_OPTIONS:
            return Choice.model_construct(options=options, multiple=declared == SEVERAL, **settings), values
        notify(f"{shown(name)} has over {MAX_OPTIONS} different answers, so it is taken as free text.")
    elif declared != "text":
        notify(f"{shown(name)} is of the type {shown(declared)}. To analyse it, give the study's spec with --plan.")
    return FreeText.model_construct(**settings), as_written


def _grades_criteria(given: list[_Spelling], ratings: Ratings, row: int) -> bool:
    """Without points, only "met" and "not met" make a rubric. With them, so do yes and no, or 1 and 0.

    A few other words are allowed, so that a mistyped verdict is refused and does not turn the rubric into a choice.
    """
    has_points = "points" in ratings.numbers and not np.isnan(ratings.numbers["points"][row])
    verdicts = VERDICTS if has_points else (MET, name_key(NOT_MET))
    others = [each for each in given if name_key(each.text) not in verdicts]
    few = sum(each.rows for each in others) <= MISTYPED * sum(each.rows for each in given)
    return bool(ratings.text["criterion"].at(row)) and few and not any(_is_number(each.text) for each in others)


def _options(own: list[_Spelling], file: RatingsFile, several: bool) -> tuple[list[str], list[str]]:
    """The options and the values. Words that differ only in letter case are one option, in its commonest spelling."""
    split: Callable[[str], list[str]] = _pieces if several else lambda value: [value]
    chosen = [split(_plain(each, file, as_number=False)) for each in own]
    uses: Counter[str] = Counter()
    for each, pieces in zip(own, chosen, strict=True):
        uses.update(dict.fromkeys(pieces, each.rows))
    usual = {word.casefold(): word for word in sorted(uses, key=lambda word: (uses[word], word))}
    if several:
        usual[NONE_OF_THESE.value] = NONE_OF_THESE.value
    others = {*MISSING, NONE_OF_THESE.value} if several else set(MISSING)
    values = [SEPARATOR.join(usual[piece.casefold()] for piece in pieces) for pieces in chosen]
    return alphabetical(set(usual.values()) - others), values
