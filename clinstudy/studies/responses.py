"""Reading a file of the user's own responses into a draft."""

import json
from dataclasses import dataclass, field
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from analysis.scores import IMPORTED, text_scores
from analysis.tables import read_table, source_name
from clinstudy.blinding import audit
from clinstudy.models import Case, Response, Study
from clinstudy.studies import drafts
from clinstudy.studies.conversations import parse_prompt
from clinstudy.studies.spec import MAX_CONDITIONS, Spec
from clinstudy.studies.states import editing

Messages = list[dict[str, str]]
MAX_KEY, MAX_TEXT = 200, 200_000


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


def read_responses(source: Any, known_conditions: list[str]) -> ResponsesFile:
    """Names that differ only in letter case or spacing are one name, spelled as it first was."""
    file = ResponsesFile(source_name(source))
    conditions = {_folded(name): name for name in known_conditions}
    keys: dict[str, str] = {}
    for row in read_table(source, ("case", "prompt", "condition", "response"), ("score",), verbatim=("response",)):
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
        # People often give a case's prompt in its first row only, or merge the cells.
        if answers and not row["prompt"]:
            messages = next(iter(answers.values())).messages
        else:
            messages = parse_prompt(row.filled("prompt"), row.where("prompt"))
        text = row["response"].replace("\r\n", "\n").replace("\r", "\n")
        answers[condition] = Answer(messages, text, row.number("score"), row.line)
    if not file.cases:
        raise InputError(f"{file.name} has no responses.")
    return file


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())


def shared_conversation(key: str, conversations: dict[str, Messages]) -> Messages:
    """What raters see. A system message that only some conditions had would give those conditions away."""
    (first_name, first), *others = conversations.items()
    shown = [m for m in first if m["role"] != "system" or all(m in other for _, other in others)]
    for name, other in others:
        if _spoken(other) != _spoken(first):
            raise InputError(
                f"Case {key!r} has one prompt under {first_name} and another under {name}."
                " Only system messages may differ, since raters see a single conversation."
            )
    return shown


def _spoken(messages: Messages) -> list[tuple[str, list[str]]]:
    return [(message["role"], message["content"].split()) for message in messages if message["role"] != "system"]


def import_new(slug: str, source: Any, owner: Any = None, spec: Spec | None = None) -> tuple[Study, int]:
    """A new draft whose conditions are the file's. A bad file leaves no draft behind."""
    file = read_responses(source, [])
    if len(file.conditions) < 2:
        raise InputError(f"{file.name} has only the condition {file.conditions[0]!r}. A study compares at least two.")
    spec = (spec or Spec()).with_changes(conditions=[{"name": name, "role": ""} for name in file.conditions])
    rows = _rows(file, {})
    with transaction.atomic():
        study = drafts.create(slug, spec, owner)
        return study, _store(study, rows, study.members.get().actor if owner else audit.COMMAND_LINE)


def import_responses(study: Study, source: Any, actor: str) -> int:
    """All or nothing. A response that the draft already has for the same case and condition is replaced."""
    file = read_responses(source, study.spec.condition_names)
    if unknown := [name for name in file.conditions if name not in study.spec.condition_names]:
        raise InputError(
            f"{file.name} has the condition {unknown[0]!r}, but the study's conditions are"
            f" {', '.join(study.spec.condition_names)}. Change the file or the study's conditions."
        )
    return _store(study, _rows(file, _conversations_kept(study, file)), actor)


def _conversations_kept(study: Study, file: ResponsesFile) -> dict[str, Messages]:
    """The conversations of cases that will keep an earlier response, which the file's must therefore match."""
    earlier = Response.objects.filter(case__study=study).values_list("case__key", "condition")
    keys = {key for key, condition in earlier if key in file.cases and condition not in file.cases[key]}
    return {key: messages for key, messages in study.cases.values_list("key", "messages") if key in keys}


def _rows(file: ResponsesFile, kept: dict[str, Messages]) -> list[tuple[Case, list[Response]]]:
    rows = []
    for key, answers in file.cases.items():
        conversations = {repr(condition): answer.messages for condition, answer in answers.items()}
        if key in kept:
            conversations["an earlier response"] = kept[key]
        responses = [
            Response(
                condition=condition,
                state=Response.State.DONE,
                imported=True,
                prompt=json.dumps(answer.messages, ensure_ascii=False),
                text=answer.text,
                scores=text_scores(answer.text) | ({} if answer.score is None else {IMPORTED: answer.score}),
            )
            for condition, answer in answers.items()
        ]
        rows.append((Case(key=key, messages=shared_conversation(key, conversations)), responses))
    return rows


def _store(study: Study, rows: list[tuple[Case, list[Response]]], actor: str) -> int:
    for case, _ in rows:
        case.study = study
    with editing(study):
        _upsert(Case, [case for case, _ in rows], ["study", "key"], ["messages"])
        responses = []
        for case, answers in rows:
            for response in answers:
                response.case_id = case.pk
                responses.append(response)
        replaced = [f.name for f in Response._meta.fields if f.name not in ("id", "case", "condition")]
        _upsert(Response, responses, ["case", "condition"], replaced)
        audit.record(study, actor, "responses imported", cases=len(rows), responses=len(responses))
    return len(responses)


def _upsert(model: Any, rows: list[Any], key: list[str], fields: list[str]) -> None:
    model.objects.bulk_create(rows, batch_size=500, update_conflicts=True, unique_fields=key, update_fields=fields)
