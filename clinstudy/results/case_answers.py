"""What the raters said about a few cases, read from the database, in one shape for every kind of answer."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q

from analysis.bundle import meanings
from analysis.bundle.answers import Answers, latest_answers
from analysis.bundle.revisions import read_revisions
from analysis.plan import alphabetical
from analysis.questions import ABSTAIN, Comment, Guess, Preference, Safety
from clinstudy.core.exclusions import standing
from clinstudy.core.states import UNSEALED, require
from clinstudy.models import Assignment, Case, Exclusion, Judgment, Rater, Study
from clinstudy.results.records import judgment_blocks, layout_rows

# What a study asks besides its own questions, whose keys cannot hold a dot.
SAFETY, GUESS, TAG, COMMENT = "response.safety", "response.guess", "response.tag", "case.comment"


class Answer(NamedTuple):
    rater: int
    question: str
    conditions: tuple[str, ...]  # whose responses it is about; none if it is about the case
    value: str
    span: tuple[int, int] | None = None  # the passage that it is about, in code points


@dataclass(frozen=True)
class Mark:
    """The reason for an exclusion in force. The two fields are the columns of judgments.csv."""

    excluded: str = ""
    excluded_after: str = ""


class Panel:
    """An unsealed study's raters, without those who withdrew on the promise that their ratings are left out."""

    def __init__(self, study: Study, *, names: bool = False) -> None:
        require(study, UNSEALED)
        raters = study.raters.order_by("number")
        if study.spec.consent.on_withdrawal == "exclude":
            raters = raters.exclude(state=Rater.State.WITHDRAWN)
        self.study = study
        self.raters = {rater.number: rater for rater in raters}
        self.labels = {number: _label(rater, names) for number, rater in self.raters.items()}
        exclusions = standing(study)
        self._of_case = {row.case_id: row for row in exclusions if row.case_id}
        self._of_rater = {row.rater.number: row for row in exclusions if row.rater}
        self.not_counted = {number for number, row in self._of_rater.items() if not row.after_unsealing}

    def mark(self, *, case: int = 0, rater: int = 0) -> Mark:
        """`case` is a row's id, and `rater` a number."""
        rows: list[Exclusion] = list(filter(None, (self._of_case.get(case), self._of_rater.get(rater))))
        return Mark(
            excluded=next((row.reason for row in rows if not row.after_unsealing), ""),
            excluded_after=next((row.reason for row in rows if row.after_unsealing), ""),
        )


def _label(rater: Rater, names: bool) -> str:
    name = f": {rater.name}" if names and rater.name else ""
    return f"Rater {rater.number}{name}" + (" (simulated)" if rater.simulated else "")


def question_titles(study: Study) -> dict[str, str]:
    """Everything that the study asked, by key."""
    return {each.key if each.in_specs else f"{each.target}.{each.key}": each.text for each in study.spec.asked}


def answers_to(
    panel: Panel, cases: Sequence[Case], raters: Collection[int] = (), question: str = ""
) -> defaultdict[str, list[Answer]]:
    """The latest answers, by the case's key and in order of rater. A case's second showing is left out.

    Naming a `question` saves reading the answers to the study's other questions.
    """
    numbers = [number for number in panel.raters if not raters or number in raters]
    shown = Assignment.objects.filter(case__in=cases, repeat=False)
    layouts = [row for row in layout_rows(shown) if row["rater"] in numbers]
    only = Q(assignment__case__in=cases, assignment__repeat=False)
    if question:
        only &= ~Q(kind=Preference.kind) | Q(item__startswith=f"{question}:")
    authors = panel.study.raters.filter(number__in={row["rater"] for row in layouts})
    answers = latest_answers(read_revisions(judgment_blocks(authors, only)), layouts)
    comments = Judgment.objects.filter(assignment__in=shown, kind=Comment.kind)
    found = defaultdict(list)
    for case, answer in _meanings(answers, dict(comments.values_list("value", "text"))):
        found[case].append(answer)
    for given in found.values():
        given.sort(key=lambda answer: answer.rater)
    return found


def _meanings(answers: Answers, openings: Mapping[str, str]) -> Iterator[tuple[str, Answer]]:
    for choice in meanings.choices(answers):
        yield choice.case, Answer(choice.rater, choice.question, (choice.left, choice.right), choice.outcome)
    for kind, question in ((Safety.kind, SAFETY), (Guess.kind, GUESS)):
        for case, rater, condition, value in meanings.ratings(answers, kind, abstentions=True):
            yield case, Answer(rater, question, (condition,), value)
    for case, rater, condition, start, end, tag in meanings.passages(answers):
        yield case, Answer(rater, TAG, (condition,), tag, (start, end))
    shown, comments = answers.showings, meanings.comments(answers, openings)
    for case, rater, comment in zip(shown.case.texts(), shown.rater.tolist(), comments.texts(), strict=True):
        if comment:
            yield case, Answer(rater, COMMENT, (), comment)


def by_item(answers: Iterable[Answer]) -> dict[tuple[str, tuple[str, ...]], list[Answer]]:
    """The answers that can be set side by side: those to one question, about the same responses."""
    grouped = defaultdict(list)
    for answer in answers:
        if answer.question not in (TAG, COMMENT):
            grouped[answer.question, frozenset(answer.conditions)].append(answer)
    return {(question, tuple(alphabetical(about))): given for (question, about), given in grouped.items()}


def disagree(panel: Panel, answers: Iterable[Answer]) -> bool | None:
    """Whether one item's answers differ, or None if under two count. Abstentions and excluded raters do not."""
    values = [each.value for each in answers if each.value != ABSTAIN and each.rater not in panel.not_counted]
    return len(set(values)) > 1 if len(values) > 1 else None
