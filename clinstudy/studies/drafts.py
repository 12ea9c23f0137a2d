"""Creating a draft, and changing its spec and cases."""

import re
import uuid
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import count
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import Q, QuerySet

from analysis.errors import InputError
from analysis.scores import IMPORTED, LENGTH
from analysis.spec import Condition, Spec
from analysis.tables import AS_IT_IS, Notify, Reading, id_key, ignore, source_name, valid_text
from clinstudy.core import audit, files
from clinstudy.core.exclusions import MAX_REASON
from clinstudy.core.states import DRAFT, editing, lock, require
from clinstudy.models import Case, Member, Response, Study
from clinstudy.studies import review
from clinstudy.studies.conversations import parse_prompt, spoken
from clinstudy.studies.sources import UNTITLED, documents, wording
from clinstudy.studies.spec_edits import with_fitting_instructions

MAX_KEY, MAX_TEXT = 200, 200_000
Renamed = Mapping[str, str] | None  # conditions' new names, by their old ones


def create(slug: str, spec: Spec, owner: Any = None) -> Study:
    """`owner` becomes its first admin."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,49}", slug):
        raise InputError(f"{slug[:60]!r} cannot name a study. Use up to 50 letters, digits, hyphens and underscores.")
    try:
        with transaction.atomic():
            study = Study.objects.create(slug=slug.lower(), spec_json=with_fitting_instructions(spec).model_dump_json())
            first = owner and study.members.create(user=owner, number=1, role=Member.Role.ADMIN)
            audit.record(study, first.actor if first else audit.COMMAND_LINE, "created")
    except IntegrityError as error:
        raise InputError(f"A study named {slug!r} already exists.") from error
    return study


def creator(study: Study) -> str:
    """The actor for the rest of what goes into making a new draft."""
    return study.events.get(number=1).actor


def delete(study: Study) -> None:
    """Removes a draft with its cases, responses, traces and raters. A sealed study is a record, and stays."""
    with transaction.atomic():
        lock(study, DRAFT)
        _delete_cases(study)
        study.delete()


def remove_cases(study: Study, actor: str) -> None:
    """Empties the draft, so that files can be screened again by other rules."""
    with editing(study):
        audit.record(study, actor, "cases removed", cases=study.cases.count())
        _delete_cases(study)


def _delete_cases(study: Study) -> None:
    responses = Response.objects.filter(case__study=study)
    traces = list(responses.exclude(trace_key="").values_list("trace_key", flat=True))
    review.forget(study)
    responses.delete()
    study.cases.only("id").delete()
    for key in traces:
        transaction.on_commit(partial(files.delete, key), robust=True)


def recipe(spec: Spec, condition: Condition) -> dict[str, Any]:
    """All that decides a generated response's text, apart from the case."""
    if condition.hosted:
        return {"role": spec.role_of(condition), "hosted": condition.hosted}
    uses_centers = condition.steer or condition.best_of > 1
    return {
        **spec.model.model_dump(include={"seed", "temperature", "max_tokens", "token_ceiling"}),
        **condition.model_dump(include={"steer", "best_of", "abstain_below"}),
        "role": spec.role_of(condition),
        "model": spec.model_of(condition),
        "centers": (spec.centers_of(condition), spec.target) if uses_centers else None,
    }


def _tracing(spec: Spec) -> dict[str, Any]:
    """By condition, all that decides a given text's trace and scores."""
    return {c.name: (spec.model_of(c), spec.centers_of(c), spec.target, spec.model.probes) for c in spec.conditions}


def _names_after(study: Study, spec: Spec, renamed: Renamed) -> dict[str, str]:
    """By its present name, the name in `spec` of each condition that stays."""
    renamed = renamed or {}
    for old, new in renamed.items():
        if old not in study.spec.condition_names or new not in spec.condition_names:
            raise InputError(f"To rename {old!r} as {new!r}, the study needs the first and the new spec the second.")
    if len(set(renamed.values())) < len(renamed):
        raise InputError("Two conditions cannot be given one name.")
    unchanged = set(study.spec.condition_names).intersection(spec.condition_names).difference(renamed.values())
    return {name: name for name in unchanged} | dict(renamed)


def outdated_by(study: Study, spec: Spec, renamed: Renamed = None) -> QuerySet[Response]:
    """The responses that would no longer be what `spec` describes."""
    names = _names_after(study, spec, renamed)
    before, after = ({c.name: recipe(each, c) for c in each.conditions} for each in (study.spec, spec))
    same = [old for old, new in names.items() if before[old] == after[new]]
    responses = Response.objects.filter(case__study=study).exclude(condition__in=same)
    return responses.exclude(~Q(origin__has_key="endpoint"), imported=True, condition__in=list(names))


def finished_but_outdated(study: Study, spec: Spec, renamed: Renamed = None) -> int:
    return outdated_by(study, spec, renamed).filter(state=Response.State.DONE).count()


def _rename_responses(study: Study, names: Mapping[str, str]) -> None:
    """By way of names that no condition has, so that two conditions can swap theirs."""
    responses = Response.objects.filter(case__study=study)
    moves = [(old, uuid.uuid4().hex, new) for old, new in names.items() if old != new]
    for old, between, _ in moves:
        responses.filter(condition=old).update(condition=between)
    for _, between, new in moves:
        responses.filter(condition=between).update(condition=new)


def update_spec(study: Study, spec: Spec, actor: str, *, discard: bool = False, renamed: Renamed = None) -> None:
    """A sealed spec must describe its responses, so outdated ones go: but finished ones only with `discard`."""
    spec = with_fitting_instructions(spec)
    with editing(study):
        finished = finished_but_outdated(study, spec, renamed)
        if finished and not discard:
            raise InputError(f"This change would discard {finished:,} finished responses. Confirm it to go ahead.")
        outdated_by(study, spec, renamed).delete()
        names = _names_after(study, spec, renamed)
        _rename_responses(study, names)
        before = study.spec.model_dump()
        after = spec.model_dump()
        traced = {names[old]: tracing for old, tracing in _tracing(study.spec).items() if old in names}
        _retrace(study, [name for name, tracing in _tracing(spec).items() if traced.get(name) != tracing])
        study.spec_json = spec.model_dump_json()
        study.save(update_fields=["spec_json"])
        changed = [name for name in after if before[name] != after[name]]
        audit.record(study, actor, "spec changed", sections=changed, responses_discarded=finished)


def _retrace(study: Study, conditions: list[str]) -> None:
    """The texts stay. The next generation replays them with the new centers or probes."""
    responses = Response.objects.filter(case__study=study, condition__in=conditions)
    responses.filter(imported=False).update(state=Response.State.WAITING, worker="", attempts=0)
    traced = responses.filter(imported=True).exclude(trace_key="", state=Response.State.DONE)
    rows = list(traced.only("scores"))
    for row in rows:
        row.scores = {name: score for name, score in row.scores.items() if name in (IMPORTED, LENGTH)}
    Response.objects.bulk_update(rows, ["scores"], batch_size=500)
    traced.update(state=Response.State.DONE, hashes={}, model="", trace_key="", trace_sha256="", error="")


def add_cases(
    study: Study, sources: Iterable[Any], actor: str, notify: Notify = ignore, reading: Reading = AS_IT_IS
) -> tuple[int, int]:
    """Screens files by the spec's cohort rules, and stores dropped cases with their reason. Returns (kept, dropped)."""
    from clinstudy.studies.cohort import build_cohort
    from clinstudy.studies.healthbench import read_cases

    require(study, DRAFT)
    rules, sources = study.spec.cohort, list(sources)
    known = {id_key(case.key): case for case in study.cases.only("study", "key", "messages", "sources")}
    room = rules.limit and rules.limit - study.cases.filter(dropped="").count()
    if room is not None and room < 1:
        raise InputError(f"The cohort already has its limit of {rules.limit:,} cases. Raise the limit to add more.")
    candidates = []
    for candidate in read_cases(sources, notify=notify, reading=reading):
        earlier = known.get(id_key(candidate.key))
        if earlier is None:
            candidates.append(candidate)
        elif wording(earlier.sources) != wording(candidate.sources):
            raise InputError(
                f"{candidate.source}: the study already has a case {candidate.key[:60]!r}, with other sources."
                " Give each case an id of its own."
            )
        elif spoken(earlier.messages) != spoken(candidate.messages):
            raise InputError(
                f"{candidate.source}: the study already has a case {candidate.key[:60]!r}, with another prompt."
                " Give each case an id of its own."
            )
    cohort = build_cohort(
        candidates, rules.chapter or None, strata=tuple(rules.strata), limit=room, screen_own=rules.screen_own
    )
    cases: dict[str, Case] = {}
    for found, reason in [(kept, "") for kept in cohort.kept] + [(d.candidate, d.reason) for d in cohort.dropped]:
        # A case that stands in several files is one case.
        fields = {"messages": found.messages, "rubric": found.rubric, "stratum": found.stratum, "dropped": reason}
        case = Case(study=study, key=found.key, sources=found.sources, attributes=found.attributes, **fields)
        cases.setdefault(found.key, case)
    kept = len(cohort.kept)
    dropped = len(cases) - len(cohort.kept)
    with editing(study):
        Case.objects.bulk_create(cases.values(), batch_size=500, ignore_conflicts=True)
        named = dict.fromkeys([*study.spec.cohort.sources, *map(source_name, sources)])
        study.spec_json = study.spec.with_changes(cohort={"sources": list(named)}).model_dump_json()
        study.save(update_fields=["spec_json"])
        audit.record(study, actor, "cases added", kept=kept, dropped=dropped)
    return kept, dropped


def add_case(study: Study, prompt: Any, actor: str, key: str = "", rubric: str = "", source: str = "") -> Case:
    """A case that the admin typed, which is therefore not screened. The rubric has one criterion a line."""
    messages, key = parse_prompt(prompt, "The case"), " ".join(valid_text(key).split())
    if len(key) > MAX_KEY or len(rubric) + sum(len(message["content"]) for message in messages) > MAX_TEXT:
        raise InputError(f"A case has at most {MAX_TEXT:,} characters, and its name at most {MAX_KEY}.")
    criteria = [{"criterion": line.strip(), "points": 1} for line in valid_text(rubric).split("\n") if line.strip()]
    sources = documents([(UNTITLED, source)], "The case")
    with editing(study):
        taken = {name.casefold() for name in study.cases.values_list("key", flat=True)}
        if key.casefold() in taken:
            raise InputError(f"The study already has a case named {key!r}.")
        key = key or next(name for n in count(1) if (name := f"typed-{n}") not in taken)
        audit.record(study, actor, "case typed", case=key)
        return study.cases.create(key=key, messages=messages, rubric=criteria, sources=sources)


def drop_cases(study: Study, keys: list[str], reason: str, actor: str) -> None:
    reason = valid_text(reason).strip()
    if not 0 < len(reason) <= MAX_REASON:
        raise InputError(
            f"Give a reason for dropping, of at most {MAX_REASON:,} characters. It goes into the study's record."
        )
    _set_drop_reason(study, keys, reason, actor)


def keep_cases(study: Study, keys: list[str], actor: str) -> None:
    """Brings dropped cases back. To keep a case that the review flagged, see `review.keep`."""
    _set_drop_reason(study, keys, "", actor)


def _set_drop_reason(study: Study, keys: list[str], reason: str, actor: str) -> None:
    with editing(study):
        cases = study.cases.filter(key__in=keys)
        if unknown := set(keys) - set(cases.values_list("key", flat=True)):
            raise InputError(f"The study has no case {min(unknown)!r}.")
        cases.update(dropped=reason)
        audit.record(study, actor, "cases dropped" if reason else "cases kept", cases=keys, reason=reason)
