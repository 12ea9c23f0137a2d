"""Reading a file of the user's own responses into a draft."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from analysis.manifest import SourceDocument
from analysis.scores import IMPORTED, text_scores
from analysis.spec import MAX_CONDITIONS, Condition, Spec
from analysis.tables import TEXTS, Notify, Row, id_key, ignore, read_table, source_name
from clinstudy.core import audit
from clinstudy.core.bulk import Insert
from clinstudy.core.states import DRAFT, WrongState, editing, lock, require
from clinstudy.models import Case, Response, Study
from clinstudy.studies import drafts, presets, sources
from clinstudy.studies.contents import response_text
from clinstudy.studies.conversations import parse_prompt, spoken
from clinstudy.studies.drafts import MAX_KEY, MAX_TEXT

Messages = list[dict[str, str]]
ALONE = "scales"  # the preset for responses that have no others to be compared with


@dataclass
class Answer:
    messages: Messages
    text: str
    score: float | None
    line: int


@dataclass
class ResponsesFile:
    name: str
    cases: dict[str, dict[str, Answer]] = field(default_factory=dict)  # by case, then condition
    conditions: list[str] = field(default_factory=list)
    sources: dict[str, list[SourceDocument]] = field(default_factory=dict)  # by case, for those that have any
    notices: list[str] = field(default_factory=list)


def read_responses(source: Any, known_conditions: list[str], known_cases: Iterable[str] = ()) -> ResponsesFile:
    """Names that differ only in letter case, spacing, a final full stop or .0 are one, spelled as it first was."""
    file = ResponsesFile(source_name(source))
    conditions = {_folded(name): name for name in known_conditions}
    keys = {_folded(key): key for key in known_cases}
    columns, optional = ("case", "condition", "response"), ("prompt", "score", sources.COLUMN)
    kinds = {"verbatim": ["prompt", "response"], "numbers": ["score"], "prefixes": [sources.PREFIX]}
    for row in read_table(source, columns, optional, **kinds, limits=TEXTS, notify=file.notices.append):
        key = keys.setdefault(_folded(row.filled("case")), row["case"])
        condition = conditions.setdefault(_folded(row.filled("condition")), row["condition"])
        answers = file.cases.setdefault(key, {})
        if len(key) > MAX_KEY:
            raise row.error("case", f"a case's name may have at most {MAX_KEY} characters")
        if max(len(row["response"]), len(row["prompt"])) > MAX_TEXT:
            raise row.error("response", f"a prompt or response may have at most {MAX_TEXT:,} characters")
        if condition in answers:
            raise row.error("condition", f"case {key!r} already has {condition!r}, in row {answers[condition].line}")
        if condition not in file.conditions:
            file.conditions.append(condition)
        if len(file.conditions) > MAX_CONDITIONS:
            raise row.error("condition", f"a study has at most {MAX_CONDITIONS} conditions: {file.conditions}")
        _take_sources(file, key, row)
        messages = _prompt(row, answers, has_sources=key in file.sources)
        text = response_text(row["response"], row.where("response"))
        answers[condition] = Answer(messages, text, row.number("score"), row.line)
    if not file.cases:
        raise InputError(f"{file.name} has no responses.")
    file.notices += sources.shown_notice(row.table)
    return file


def _prompt(row: Row, earlier: dict[str, Answer], has_sources: bool) -> Messages:
    """People often give a case's prompt in its first row only, or merge the cells. A source can do without one."""
    if earlier and not row["prompt"].strip():
        return next(iter(earlier.values())).messages
    if has_sources and not row["prompt"].strip():
        return []
    if "prompt" not in row.table.found:
        if empty := sources.source_columns(row.table):
            raise row.error(empty[0], "the cell is empty, and a case needs a source or a prompt.")
        raise InputError(f"{row.table.name} has no column 'prompt'. A case needs a prompt or a source.")
    return parse_prompt(row.filled("prompt"), row.where("prompt"))


def _take_sources(file: ResponsesFile, key: str, row: Row) -> None:
    found = sources.sources_in(row)
    if found and sources.wording(file.sources.setdefault(key, found)) != sources.wording(found):
        raise InputError(
            f"{row.where()}: case {key!r} has another source in an earlier row. A source is a document that raters"
            " read beside all of a case's responses. If the column means something else, rename it."
        )


def _folded(name: str) -> str:
    return id_key(" ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip("."))


def shared_conversation(key: str, conversations: dict[str, Messages]) -> Messages:
    """What raters see. A system message that only some conditions had would give those conditions away."""
    (first_name, first), *others = conversations.items()
    shown = [m for m in first if m["role"] != "system" or all(m in other for _, other in others)]
    for name, other in others:
        if spoken(other) != spoken(first):
            raise InputError(
                f"Case {key!r} has one prompt under {first_name} and another under {name}."
                " Only system messages may differ, since raters see a single conversation."
            )
    return shown


def import_new(
    slug: str, source: Any, owner: Any = None, spec: Spec | None = None, notify: Notify = ignore
) -> tuple[Study, int]:
    """A new draft whose conditions are the file's. A bad file leaves no draft behind."""
    file = read_responses(source, [])
    if spec is None and len(file.conditions) == 1:
        spec = presets.presets()[ALONE].spec
        file.notices.append(
            f"With one condition there is nothing to compare, so the questions are those of the preset {ALONE}:"
            f" {', '.join(spec.question_keys)}. Change them under Design, or start again with --preset or --spec."
        )
    spec = _with_conditions_of(file, spec or Spec(), [])
    rows = _rows(file, {})
    with transaction.atomic():
        study = drafts.create(slug, spec, owner)
        count = _store(study, rows, drafts.creator(study))
    for notice in file.notices:
        notify(notice)
    return study, count


def import_responses(
    study: Study, source: Any, actor: str, *, adopt: bool = False, replace: bool = False, notify: Notify = ignore
) -> int:
    """All or nothing. A response that the draft already has for the same case and condition is replaced.

    A case of the same id with another prompt is refused as being another case, unless `replace` is given.
    With `adopt`, the file's conditions become the study's, unless that would discard a finished response.
    """
    require(study, DRAFT)
    spec = study.spec
    file = read_responses(source, spec.condition_names, study.cases.values_list("key", flat=True))
    if adopt:
        spec = _with_conditions_of(file, spec, spec.conditions)
        if lost := drafts.finished_but_outdated(study, spec):
            raise InputError(
                f"{file.name} lacks a condition of the study, whose {lost:,} responses would be lost."
                " Remove that condition from the design first."
            )
    if unknown := [name for name in file.conditions if name not in spec.condition_names]:
        raise InputError(
            f"{file.name} has the condition {unknown[0]!r}, but the study's conditions are"
            f" {', '.join(spec.condition_names)}. To take the file's instead, tick the box for that,"
            " or give the command --adopt."
        )
    _settle_sources(study, file, replace)
    rows = _rows(file, _conversations_kept(study, file))
    before = study.spec
    with transaction.atomic():
        lock(study, DRAFT)
        if study.spec != before:
            raise WrongState("The design changed while the file was being read. Upload it again.")
        if not replace:
            _refuse_other_prompts(study, file)
        if changed := _changed_responses(study, file):
            file.notices.append(f"Earlier responses that {file.name} replaced with another text: {changed:,}.")
        if spec != before:
            drafts.update_spec(study, spec, actor)
        count = _store(study, rows, actor)
    for notice in file.notices:
        notify(notice)
    return count


def _settle_sources(study: Study, file: ResponsesFile, replace: bool) -> None:
    """A case keeps its sources, and then its prompt too, if the file gives none."""
    staying = _keeping_a_response(study, file)
    for key, messages, stored in study.cases.values_list("key", "messages", "sources").iterator():
        given = file.sources.get(key)
        if stored and not given:
            file.sources[key] = stored
        for answer in file.cases.get(key, {}).values():
            answer.messages = answer.messages or messages
        if not given or sources.wording(given) == sources.wording(stored):
            continue
        if key in staying:
            raise InputError(
                f"{file.name} changes the sources of case {key!r}, which has other responses already."
                " Import all of that case's responses together."
            )
        if stored and not replace:
            raise InputError(
                f"The study already has a case {key!r}, and {file.name} gives it other sources."
                " If that is a correction, tick the box that replaces cases, or give the command --replace."
            )


def _refuse_other_prompts(study: Study, file: ResponsesFile) -> None:
    for key, messages in study.cases.values_list("key", "messages"):
        answer = next(iter(file.cases.get(key, {}).values()), None)
        if answer and messages and spoken(answer.messages) != spoken(messages):
            raise InputError(
                f"The study already has a case {key!r}, and {file.name} gives it another prompt (row {answer.line})."
                " If it is another case, give it an id of its own."
                " If it is a correction, tick the box that replaces cases, or give the command --replace."
            )


def _changed_responses(study: Study, file: ResponsesFile) -> int:
    finished = Response.objects.filter(case__study=study, state=Response.State.DONE, condition__in=file.conditions)
    return sum(
        condition in file.cases.get(key, {}) and file.cases[key][condition].text != text
        for key, condition, text in finished.values_list("case__key", "condition", "text")
    )


def _with_conditions_of(file: ResponsesFile, spec: Spec, known: Sequence[Condition]) -> Spec:
    if len(file.conditions) == 1 and (comparing := [each.key for each in spec.questions if each.compares]):
        raise InputError(
            f"{file.name} has only the condition {file.conditions[0]!r}, but the question {comparing[0]!r} compares"
            " responses. To rate each response by itself, change the questions under Design, or start from the preset"
            f" {ALONE}. If other conditions come in other files, name them all in the design first."
        )
    settings = {condition.name: condition.model_dump() for condition in known}
    return spec.with_changes(conditions=[settings.get(name, {"name": name, "role": ""}) for name in file.conditions])


def _keeping_a_response(study: Study, file: ResponsesFile) -> set[str]:
    earlier = Response.objects.filter(case__study=study).values_list("case__key", "condition")
    return {key for key, condition in earlier if key in file.cases and condition not in file.cases[key]}


def _conversations_kept(study: Study, file: ResponsesFile) -> dict[str, Messages]:
    """The conversations of cases that will keep an earlier response, which the file's must therefore match."""
    keys = _keeping_a_response(study, file)
    return {key: messages for key, messages in study.cases.values_list("key", "messages") if key in keys}


def _rows(file: ResponsesFile, kept: dict[str, Messages]) -> tuple[Insert, Insert]:
    """The cases and the responses. Until it is stored, a response names its case by key."""
    cases, responses = [], []
    for key, answers in file.cases.items():
        conversations = {repr(condition): answer.messages for condition, answer in answers.items()}
        if key in kept:
            conversations["an earlier response"] = kept[key]
        messages = shared_conversation(key, conversations)
        cases.append({"key": key, "messages": messages, "sources": file.sources.get(key, [])})
        responses += [
            {
                "case_id": key,
                "condition": condition,
                "state": Response.State.DONE.value,
                "imported": True,
                "prompt": json.dumps(answer.messages, ensure_ascii=False),
                "text": answer.text,
                "scores": text_scores(answer.text) | ({} if answer.score is None else {IMPORTED: answer.score}),
            }
            for condition, answer in answers.items()
        ]
    return Insert(Case, cases), Insert(Response, responses)


def _store(study: Study, rows: tuple[Insert, Insert], actor: str) -> int:
    cases, responses = rows
    with editing(study):
        for case in cases.rows:
            case["study_id"] = study.pk
        cases.run(["study_id", "key"], ["messages", "sources"])
        ids = dict(study.cases.values_list("key", "id"))
        for response in responses.rows:
            response["case_id"] = ids[response["case_id"]]
        key = ["case_id", "condition"]
        responses.run(key, [column for column in responses.defaults if column not in key])
        audit.record(study, actor, "responses imported", cases=len(cases.rows), responses=len(responses.rows))
    return len(responses.rows)
