"""One case of an unsealed study: its conversation, its responses, and all that the raters said."""

from dataclasses import asdict, dataclass

from analysis.manifest import gaps, rank_predictors, response_entry
from analysis.plan import alphabetical
from analysis.scores import PROBE_PREFIX
from analysis.traces import Trace
from clinstudy.core import files
from clinstudy.models import Case, Response, Study
from clinstudy.results.case_answers import (
    COMMENT,
    SAFETY,
    TAG,
    Answer,
    Panel,
    answers_to,
    by_item,
    disagree,
    question_titles,
)
from clinstudy.results.case_search import Filters, case_named, comparisons, read_filters
from clinstudy.results.trace_view import Json, trace_view

NO_TRACE = "This response was imported as text, so nothing was recorded of what a model did while writing it."


@dataclass(frozen=True)
class AnswerView:
    rater: str
    value: str
    excluded: str  # the reason, if the rater or the case was excluded before unsealing
    excluded_after: str


@dataclass(frozen=True)
class PassageView:
    rater: str
    tag: str
    start: int
    end: int
    text: str
    excluded: str
    excluded_after: str


@dataclass(frozen=True)
class ItemView:
    """One question about the same responses, with each rater's answer."""

    question: str
    title: str
    conditions: tuple[str, ...]
    disputed: bool
    answers: list[AnswerView]


@dataclass(frozen=True)
class ResponseView:
    condition: str
    text: str
    imported: bool  # its `model`, if any, then only read the text to trace it
    model: str
    capped: bool
    scores: dict[str, float | None]
    passages: list[PassageView]
    trace: Json | None
    note: str


@dataclass(frozen=True)
class CaseView:
    case: str
    messages: list[dict[str, str]]
    excluded: str
    excluded_after: str
    target: str
    negated: list[str]  # the predictors whose sealed score is minus the probe's
    gaps: dict[str, float | None]  # empty unless there are exactly two responses
    responses: list[ResponseView]
    items: list[ItemView]
    comments: list[AnswerView]


def case_view(panel: Panel, key: str, filters: Filters) -> CaseView:
    """Every rater is shown. The filters' condition, comparison and question narrow what they are shown on."""
    case = case_named(panel.study, key)
    answers = answers_to(panel, [case])[case.key]
    return _case_view(panel, case, answers, filters)


def _case_view(panel: Panel, case: Case, answers: list[Answer], filters: Filters) -> CaseView:
    spec, mark = panel.study.spec, panel.mark(case=case.pk)
    stored = {response.condition: response for response in case.responses.all()}
    predictors = rank_predictors(name for response in stored.values() for name in response.scores)
    conditions = filters.comparison or alphabetical(stored)
    sealed = [response_entry(vars(stored[condition]), predictors) for condition in conditions]
    return CaseView(
        case=case.key,
        messages=case.messages,
        **asdict(mark),
        target=spec.target,
        negated=[PROBE_PREFIX + name for name, sign in spec.probe_signs.items() if sign < 0],
        gaps=gaps(*sealed) if len(sealed) == 2 else {},
        responses=[
            _response(panel, stored[condition], entry["scores"], answers)
            for condition, entry in zip(conditions, sealed, strict=True)
        ],
        items=_items(panel, case, list(filter(filters.concern, answers)), filters.question),
        comments=[_said(panel, case, answer) for answer in answers if answer.question == COMMENT],
    )


def _said(panel: Panel, case: Case, answer: Answer) -> AnswerView:
    mark = panel.mark(case=case.pk, rater=answer.rater)
    return AnswerView(panel.labels[answer.rater], answer.value, mark.excluded, mark.excluded_after)


def _items(panel: Panel, case: Case, answers: list[Answer], only: str) -> list[ItemView]:
    titles = question_titles(panel.study)
    order = list(titles)
    items = [
        ItemView(key, titles[key], about, bool(disagree(panel, given)), [_said(panel, case, each) for each in given])
        for (key, about, _), given in by_item(answers).items()
        if only in ("", TAG, COMMENT, key)
    ]
    return sorted(items, key=lambda item: (order.index(item.question), [name.casefold() for name in item.conditions]))


def _response(panel: Panel, response: Response, scores: dict[str, float | None], answers: list[Answer]) -> ResponseView:
    text, passages = response.text, []
    for answer in answers:
        if answer.span and answer.conditions == (response.condition,):
            (start, end), mark = answer.span, panel.mark(case=response.case_id, rater=answer.rater)
            label = panel.labels[answer.rater]
            passages.append(PassageView(label, answer.value, start, end, text[start:end], **asdict(mark)))
    trace, note = None, NO_TRACE
    if response.trace_sha256:
        recorded = Trace.from_bytes(files.get(response.trace_key, response.trace_sha256))
        trace = trace_view(recorded, text, panel.study.spec.target) if len(recorded.token_ids) else None
        note = "" if trace else "This response is empty."
    return ResponseView(
        condition=response.condition,
        text=text,
        imported=not response.seed,  # as in the report: only what was generated here has a seed
        model=response.model,
        capped=response.capped,
        scores=scores,
        passages=sorted(passages, key=lambda passage: (passage.start, passage.end)),
        trace=trace,
        note=note,
    )


def pair_view(study: Study, case: str, comparison: str = "") -> Json:
    """Two responses of a case, with a row for each preference between them."""
    panel, comparison = Panel(study), comparison or next(iter(comparisons(study)))
    filters = read_filters(panel, comparison=comparison)
    row = case_named(study, case)
    answers = list(filter(filters.concern, answers_to(panel, [row])[row.key]))
    pair = asdict(_case_view(panel, row, answers, filters))
    unsafe = [answer for answer in answers if (answer.question, answer.value) == (SAFETY, "unsafe")]
    for response in pair["responses"]:
        own = (answer for answer in unsafe if response["condition"] in answer.conditions)
        response["unsafe_by"] = [panel.labels[answer.rater] for answer in own]
    comments = {answer.rater: answer.value for answer in answers if answer.question == COMMENT}
    judgments = [
        {
            "rater": panel.labels[answer.rater],
            "question": answer.question,
            "left_condition": answer.conditions[0],
            "right_condition": answer.conditions[1],
            "preferred": answer.value,
            "comment": comments.get(answer.rater, ""),
            **asdict(panel.mark(case=row.pk, rater=answer.rater)),
        }
        for answer in answers
        if len(answer.conditions) == 2
    ]
    return pair | {"comparison": comparison, "judgments": judgments}
