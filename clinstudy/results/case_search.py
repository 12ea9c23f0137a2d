"""Finding the cases behind a result. Cases are read a few at a time, so a page costs the same in any size of study."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from django.db.models import Exists, OuterRef, QuerySet

from analysis.errors import InputError
from analysis.layouts import LETTERS
from analysis.plan import alphabetical
from analysis.questions import Tag
from analysis.spec import ShownCase, items
from clinstudy.models import Assignment, Case, Study
from clinstudy.results.case_answers import (
    COMMENT,
    TAG,
    Answer,
    Panel,
    answers_to,
    by_item,
    disagree,
    question_titles,
)

PAGE_SIZE = 50
MAX_BATCH = 100  # cases read at once
MAX_ANSWERS_READ = 50_000  # by one search, which then says where to go on
DISAGREEMENT = {"any": "Raters disagree", "none": "Raters all agree"}


class NotInStudy(InputError):
    """The study has no such case, or nothing by the name that a filter gives."""


@dataclass(frozen=True)
class Filters:
    """Each narrows what the others look at: a tag with a condition finds that tag on that condition's response."""

    condition: str = ""
    comparison: tuple[str, ...] = ()
    question: str = ""
    raters: tuple[int, ...] = ()
    disagreement: str = ""
    tag: str = ""
    answer: str = ""

    def concern(self, answer: Answer) -> bool:
        """Whether the answer is about the chosen responses. One about the whole case always is."""
        if not answer.conditions:
            return True
        if self.condition and self.condition not in answer.conditions:
            return False
        return not self.comparison or all(condition in self.comparison for condition in answer.conditions)


@dataclass(frozen=True)
class Summary:
    """A case in a list. Its counts cover the answers that the filters concern."""

    case: str
    opening: str
    raters: int
    compared: int  # items that two or more raters answered
    disputed: int  # those of them with differing answers
    tags: dict[str, int]
    comments: int
    excluded: str
    excluded_after: str

    @property
    def tag_counts(self) -> list[tuple[str, int]]:
        """For templates, where a tag named "items" would hide the dictionary's method."""
        return list(self.tags.items())


@dataclass(frozen=True)
class Found:
    cases: list[Summary]
    next: str | None  # the case after which to go on, unless the search reached the end


def comparisons(study: Study) -> dict[str, tuple[str, str]]:
    return {" vs ".join(pair): pair for pair in combinations(alphabetical(study.spec.condition_names), 2)}


def filter_options(study: Study) -> dict[str, dict[str, str]]:
    """What each filter but `rater` may be, and the words for it."""
    spec, questions = study.spec, question_titles(study)
    behind = dict(zip(LETTERS, spec.condition_names, strict=False))
    answers = [
        item.question.in_words(item, option.value, behind)
        for item in items(spec, ShownCase(spec.condition_names, criteria=1))
        if not item.question.has_parts
        for option in item.question.options(item)
    ]
    return {
        "condition": {name: name for name in spec.condition_names},
        "comparison": {name: name for name in comparisons(study)},
        "question": questions,
        "answer": {answer: answer for answer in answers},
        "disagreement": DISAGREEMENT,
        "tag": {tag: tag for tag in spec.rating.tags},
    }


def read_filters(panel: Panel, rater: Sequence[str] = (), **given: str) -> Filters:
    """From the words of a query. A rater is a number, or named as in the results."""
    options = filter_options(panel.study)
    for name, value in given.items():
        if value and value not in options[name]:
            known = ", ".join(options[name]) or "none"
            raise NotInStudy(f"The filter {name} cannot be {value!r:.80}. In this study it can be: {known}.")
    pair = comparisons(panel.study).get(given.pop("comparison", ""), ())
    return Filters(comparison=pair, raters=tuple(_rater_number(panel, name) for name in rater if name), **given)


def _rater_number(panel: Panel, name: str) -> int:
    match = re.match(r"(?:Rater )?([0-9]{1,9})(?:$|:| \()", name)
    if match is None or int(match[1]) not in panel.raters:
        raise NotInStudy(f"The study has no rater {name!r:.80} whose answers may be shown.")
    return int(match[1])


def analysed_cases(study: Study) -> QuerySet[Case]:
    return study.cases.filter(dropped="", practice=False).defer("rubric")


def case_named(study: Study, key: str) -> Case:
    case = None if "\0" in key else analysed_cases(study).filter(key=key).first()  # PostgreSQL refuses a NUL
    if case is None:
        raise NotInStudy(f"The study has no analysed case {key!r:.80}.")
    return case


def find_cases(
    panel: Panel, filters: Filters, after: str = "", limit: int = PAGE_SIZE, *, backwards: bool = False
) -> Found:
    """The matching cases that follow the case `after`, in sealed order unless `backwards`."""
    found: list[Summary] = []
    read = 0
    for case, answers in _candidates(panel, filters, after, limit + 1, backwards):
        concerned = list(filter(filters.concern, answers))
        if _matches(panel, filters, concerned):
            if len(found) == limit:
                return Found(found, found[-1].case)
            found.append(_summary(panel, filters, case, concerned))
        read += len(answers)
        if read > MAX_ANSWERS_READ:
            return Found(found, case.key)
    return Found(found, None)


def _candidates(
    panel: Panel, filters: Filters, after: str, size: int, backwards: bool
) -> Iterator[tuple[Case, list[Answer]]]:
    """The database passes over the cases that plainly cannot match. `_matches` decides about the rest."""
    cases = analysed_cases(panel.study).order_by("-pk" if backwards else "pk")
    shown = Assignment.objects.filter(case=OuterRef("pk"))
    for number in filters.raters:
        cases = cases.filter(Exists(shown.filter(rater=panel.raters[number])))
    if filters.tag:
        cases = cases.filter(Exists(shown.filter(judgments__kind=Tag.kind, judgments__value=filters.tag)))
    if filters.answer and filters.answer not in panel.study.spec.condition_names:  # those are stored as letters
        cases = cases.filter(Exists(shown.filter(judgments__value=filters.answer)))
    beyond = "pk__lt" if backwards else "pk__gt"
    rest = cases.filter(**{beyond: case_named(panel.study, after).pk}) if after else cases
    while batch := list(rest[: min(size, MAX_BATCH)]):
        answers = answers_to(panel, batch, filters.raters, filters.question)
        yield from ((case, answers[case.key]) for case in batch)
        rest = cases.filter(**{beyond: batch[-1].pk})
        size *= 4


def _asked(filters: Filters, answers: list[Answer]) -> list[Answer]:
    return [answer for answer in answers if filters.question in ("", answer.question)]


def _disagreements(panel: Panel, answers: list[Answer]) -> Counter[bool | None]:
    return Counter(disagree(panel, given) for given in by_item(answers).values())


def _matches(panel: Panel, filters: Filters, answers: list[Answer]) -> bool:
    if filters == Filters():
        return True
    asked = _asked(filters, answers)
    if not filters.question and (filters.condition or filters.comparison):
        asked = [answer for answer in asked if answer.conditions]
    if not asked or not {answer.rater for answer in asked}.issuperset(filters.raters):
        return False
    if filters.tag and not any(each.question == TAG and each.value == filters.tag for each in answers):
        return False
    if filters.answer and not any(each.value == filters.answer for given in by_item(asked).values() for each in given):
        return False
    if not filters.disagreement:
        return True
    items = _disagreements(panel, asked)
    return items[True] > 0 if filters.disagreement == "any" else items[False] > 0 and not items[True]


def _summary(panel: Panel, filters: Filters, case: Case, answers: list[Answer]) -> Summary:
    items, mark = _disagreements(panel, _asked(filters, answers)), panel.mark(case=case.pk)
    opening = case.sources[0]["text"] if case.sources else case.messages[-1]["content"]
    return Summary(
        case=case.key,
        opening=" ".join(opening[:400].split())[:160],
        raters=len({answer.rater for answer in answers}),
        compared=items[True] + items[False],
        disputed=items[True],
        tags=dict(Counter(answer.value for answer in answers if answer.question == TAG)),
        comments=sum(answer.question == COMMENT for answer in answers),
        excluded=mark.excluded,
        excluded_after=mark.excluded_after,
    )
