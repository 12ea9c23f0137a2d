"""Putting the user's own responses into a draft."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction

from analysis.errors import InputError
from analysis.scores import IMPORTED, text_scores
from analysis.spec import Condition, Spec
from analysis.tables import Notify, ignore
from clinstudy.core import audit
from clinstudy.core.bulk import Insert
from clinstudy.core.states import DRAFT, WrongState, editing, lock, require
from clinstudy.models import Case, Response, Study
from clinstudy.responses.response_files import PLAIN, Layout, Messages, ResponsesFile, read_responses
from clinstudy.studies import drafts, presets, sources
from clinstudy.studies.conversations import spoken
from generation.endpoints.replies import CUT_OFF

ALONE = "scales"  # the preset for responses that have no others to be compared with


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
    slug: str, source: Any, owner: Any = None, spec: Spec | None = None, notify: Notify = ignore, layout: Layout = PLAIN
) -> tuple[Study, int]:
    """A new draft whose conditions are the file's. A bad file leaves no draft behind."""
    file = read_responses(source, [], layout=layout)
    if spec is None and len(file.conditions) == 1:
        spec = presets.presets()[ALONE].spec
        file.notices.append(
            f"With one condition there is nothing to compare, so the questions are those of the preset {ALONE}:"
            f" {', '.join(spec.question_keys)}. Change them under Design, or start again with --preset or --spec."
        )
    spec = _with_conditions_of(file, spec or Spec())
    rows = _rows(file, {})
    with transaction.atomic():
        study = drafts.create(slug, spec, owner)
        count = _store(study, rows, drafts.creator(study))
    for notice in file.notices:
        notify(notice)
    return study, count


def import_responses(
    study: Study,
    source: Any,
    actor: str,
    *,
    adopt: bool = False,
    replace: bool = False,
    start_again: bool = False,
    layout: Layout = PLAIN,
    notify: Notify = ignore,
) -> int:
    """All or nothing, from a file or a list of them. A response for the same case and condition is replaced.

    A case of the same id with another prompt is refused as being another case, unless `replace` is given.
    With `adopt`, the file's conditions become the study's, beside those that are hosted or have responses.
    `start_again` first removes every case and response, and adopts.
    """
    require(study, DRAFT)
    known = [] if start_again else list(study.cases.values_list("key", "messages", "sources"))
    file = read_responses(source, study.spec.condition_names, known, layout)
    if start_again:
        with transaction.atomic():
            drafts.remove_cases(study, actor)
            count = _import(study, file, actor, adopt=True, replace=False)
    else:
        count = _import(study, file, actor, adopt=adopt, replace=replace)
    for notice in file.notices:
        notify(notice)
    return count


def _import(study: Study, file: ResponsesFile, actor: str, *, adopt: bool, replace: bool) -> int:
    spec = study.spec
    if adopt:
        finished = Response.objects.filter(case__study=study, state=Response.State.DONE)
        answered = set(finished.values_list("condition", flat=True).distinct())
        staying = [each.name for each in spec.conditions if each.hosted or each.name in answered]
        spec = _with_conditions_of(file, spec, spec.conditions, staying)
    if unknown := [name for name in file.conditions if name not in spec.condition_names]:
        raise InputError(
            f"{file.name} has the condition {unknown[0]!r}, but the study's conditions are"
            f" {', '.join(spec.condition_names)}. To take the file's, tick the box for that,"
            " or give the command --adopt. If an earlier file was the wrong one, tick the box that starts again, or"
            " give --start-again."
        )
    keeping = _keeping_a_response(study, file)
    _settle_sources(study, file, keeping, replace)
    rows = _rows(file, _conversations_of(study, keeping))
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
        return _store(study, rows, actor)


def _settle_sources(study: Study, file: ResponsesFile, keeping: set[str], replace: bool) -> None:
    """A case keeps its sources, and then its prompt too, if the file gives none."""
    for key, messages, stored in study.cases.values_list("key", "messages", "sources").iterator():
        given = file.sources.get(key)
        if stored and not given:
            file.sources[key] = stored
        for answer in file.cases.get(key, {}).values():
            answer.messages = answer.messages or messages
        if not given or sources.wording(given) == sources.wording(stored):
            continue
        if key in keeping:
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
                " If the earlier file was the wrong one, tick the box that starts again, or give --start-again."
            )


def _changed_responses(study: Study, file: ResponsesFile) -> int:
    finished = Response.objects.filter(case__study=study, state=Response.State.DONE, condition__in=file.conditions)
    return sum(
        condition in file.cases.get(key, {}) and file.cases[key][condition].text != text
        for key, condition, text in finished.values_list("case__key", "condition", "text")
    )


def _with_conditions_of(
    file: ResponsesFile, spec: Spec, known: Sequence[Condition] = (), staying: Iterable[str] = ()
) -> Spec:
    names = file.conditions
    if others := set(staying).difference(names):
        kept = [each.name for each in known if each.name in others or each.name in names]
        names = list(dict.fromkeys([*kept, *names]))
    if len(names) == 1 and (comparing := [each.key for each in spec.questions if each.compares]):
        raise InputError(
            f"{file.name} has only the condition {file.conditions[0]!r}, but the question {comparing[0]!r} compares"
            " responses. If a model is to write the others, first name all the conditions under Design."
            " If they come in other files, give the files together. To rate each response by itself, change the"
            f" questions under Design, or start from the preset {ALONE}."
        )
    settings = {condition.name: condition.model_dump() for condition in known}
    return spec.with_changes(conditions=[settings.get(name, {"name": name, "role": ""}) for name in names])


def _keeping_a_response(study: Study, file: ResponsesFile) -> set[str]:
    """The file's cases that will keep an earlier response. The file must match their prompts and sources."""
    earlier = Response.objects.filter(case__study=study).values_list("case__key", "condition")
    return {key for key, condition in earlier if key in file.cases and condition not in file.cases[key]}


def _conversations_of(study: Study, keys: set[str]) -> dict[str, Messages]:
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
                "origin": answer.origin,
                "reasoning": answer.reasoning,
                "capped": answer.origin.get("finish_reason") == CUT_OFF,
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
