"""One case of an unsealed study: its conversation, its responses, and all that the raters said."""

from dataclasses import asdict, dataclass

from analysis.layouts import LETTERS
from analysis.manifest import SourceDocument, gaps, rank_predictors, response_entry
from analysis.plan import alphabetical
from analysis.scores import PROBE_PREFIX
from analysis.traces import Trace
from clinstudy.core import files
from clinstudy.models import Assignment, Case, Response, Study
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
    source: int  # 0 is the response. The case's sources count from 1
    note: str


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
    omissions: list[PassageView]  # passages of the sources
    trace: Json | None
    note: str


@dataclass(frozen=True)
class CaseView:
    case: str
    messages: list[dict[str, str]]
    sources: list[SourceDocument]
    letters: dict[str, dict[str, str]]  # for each rater, the condition behind each of their letters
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
        sources=case.sources,
        letters=_letters(panel, case),
        **asdict(mark),
        target=spec.target,
        negated=[PROBE_PREFIX + name for name, sign in spec.probe_signs.items() if sign < 0],
        gaps=gaps(*sealed) if len(sealed) == 2 else {},
        responses=[
            _response(panel, case, stored[condition], entry["scores"], answers)
            for condition, entry in zip(conditions, sealed, strict=True)
        ],
        items=_items(panel, case, list(filter(filters.concern, answers)), filters.question),
        comments=[_said(panel, case, answer) for answer in answers if answer.question == COMMENT],
    )


def _letters(panel: Panel, case: Case) -> dict[str, dict[str, str]]:
    shown = Assignment.objects.filter(case=case, repeat=False, rater__number__in=panel.raters, judgments__isnull=False)
    layouts = dict(Assignment.objects.filter(pk__in=shown).values_list("rater__number", "conditions"))
    return {panel.labels[number]: dict(zip(LETTERS, layouts[number], strict=False)) for number in sorted(layouts)}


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
    written = [each for each in answers if not (each.comparable or each.span or each.question == COMMENT)]
    items += [
        ItemView(key, titles[key], about, False, [_said(panel, case, each) for each in given])
        for (key, about, _), given in by_item(each._replace(comparable=True) for each in written).items()
        if only in ("", key)
    ]
    return sorted(items, key=lambda item: (order.index(item.question), [name.casefold() for name in item.conditions]))


def _passages(panel: Panel, case: Case, response: Response, answers: list[Answer]) -> list[PassageView]:
    texts = [response.text, *(source["text"] for source in case.sources)]
    notes_of = {each.name: note.name for each in panel.study.spec.questions for note in each.companions}
    said = [answer for answer in answers if answer.conditions == (response.condition,)]
    words = {(answer.question, answer.rater, answer.span): answer.value for answer in said}
    passages = []
    for answer in said:
        if answer.span and answer.question not in notes_of.values():
            (start, end, source), mark = answer.span, asdict(panel.mark(case=case.pk, rater=answer.rater))
            note = words.get((notes_of.get(answer.question, ""), answer.rater, answer.span), "")
            label, text = panel.labels[answer.rater], texts[source][start:end]
            passages.append(PassageView(label, answer.value, start, end, text, **mark, source=source, note=note))
    return sorted(passages, key=lambda passage: (passage.source, passage.start, passage.end))


def _response(
    panel: Panel, case: Case, response: Response, scores: dict[str, float | None], answers: list[Answer]
) -> ResponseView:
    text, passages = response.text, _passages(panel, case, response, answers)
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
        passages=[passage for passage in passages if not passage.source],
        omissions=[passage for passage in passages if passage.source],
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
