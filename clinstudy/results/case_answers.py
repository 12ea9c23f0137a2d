"""What the raters said about a few cases, read from the database, in one shape for every kind of answer."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Q

from analysis.bundle.answers import latest_answers
from analysis.bundle.meanings import Meanings
from analysis.bundle.revisions import read_revisions
from analysis.plan import alphabetical
from analysis.pseudonyms import rater_label
from analysis.questions import ABSTAIN, erasable_kinds
from analysis.questions.base import Offsets
from clinstudy.core.exclusions import standing
from clinstudy.core.states import UNSEALED, require
from clinstudy.models import Assignment, Case, Exclusion, Judgment, Rater, Study
from clinstudy.rating.case_items import rubric_lengths
from clinstudy.results.records import judgment_blocks, layout_rows

# What a study asks besides its own questions, whose keys cannot hold a dot.
SAFETY, GUESS, TAG, COMMENT = "response.safety", "response.guess", "response.tag", "case.comment"


class Answer(NamedTuple):
    rater: int
    question: str
    conditions: tuple[str, ...]  # whose responses it is about; none if it is about the case
    value: str
    span: Offsets | None = None  # the passage that it is about
    criterion: int | None = None
    comparable: bool = True  # with other raters' answers, which a text or a passage is not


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
    return rater_label(rater.number, rater.name if names else "", simulated=rater.simulated)


def question_titles(study: Study) -> dict[str, str]:
    """Everything that the study asked, by key."""
    return {each.name: each.text for each in study.spec.asked}


def answers_to(
    panel: Panel, cases: Sequence[Case], raters: Collection[int] = (), question: str = ""
) -> defaultdict[str, list[Answer]]:
    """The latest answers, by the case's key and in order of rater. A case's second showing is left out.

    Naming a `question` saves reading the answers to the study's other questions.
    """
    spec = panel.study.spec
    numbers = [number for number in panel.raters if not raters or number in raters]
    shown = Assignment.objects.filter(case__in=cases, repeat=False)
    layouts = [row for row in layout_rows(shown) if row["rater"] in numbers]
    only = Q(assignment__case__in=cases, assignment__repeat=False)
    if question:
        added_by_settings = [each.kind for each in spec.asked if not each.in_specs]
        only &= Q(kind__in=added_by_settings) | Q(item=question) | Q(item__startswith=f"{question}:")
    authors = panel.study.raters.filter(number__in={row["rater"] for row in layouts})
    answers = latest_answers(read_revisions(judgment_blocks(authors, only)), layouts)
    texts = Judgment.objects.filter(assignment__in=shown, kind__in=erasable_kinds()).values_list("value", "text")
    criteria = max(rubric_lengths(spec, [case.pk for case in cases]).values(), default=0)
    found = defaultdict(list)
    for case, rater, item, conditions, words in Meanings.of(answers, spec, criteria, dict(texts)).said():
        asked = item.question
        comparable = not (asked.erasable or asked.has_parts)
        answer = Answer(rater, asked.name, conditions, words, asked.passage(item), item.criterion, comparable)
        found[case].append(answer)
    return defaultdict(list, {case: sorted(dict.fromkeys(given), key=_by_rater) for case, given in found.items()})


def _by_rater(answer: Answer) -> int:
    return answer.rater


def by_item(answers: Iterable[Answer]) -> dict[tuple[str, tuple[str, ...], int | None], list[Answer]]:
    """The answers that can be set side by side: those to one question, about the same responses."""
    grouped = defaultdict(list)
    for answer in answers:
        if answer.comparable:
            grouped[answer.question, tuple(alphabetical(answer.conditions)), answer.criterion].append(answer)
    return dict(grouped)


def disagree(panel: Panel, answers: Iterable[Answer]) -> bool | None:
    """Whether one item's answers differ, or None if under two count. Abstentions and excluded raters do not."""
    values = [each.value for each in answers if each.value != ABSTAIN and each.rater not in panel.not_counted]
    return len(set(values)) > 1 if len(values) > 1 else None
