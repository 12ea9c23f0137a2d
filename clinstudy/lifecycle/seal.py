"""Sealing: freezing the predictions, and writing the manifest whose hash is the fingerprint."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.db.models import Count, F
from django.utils import timezone

from analysis.canonical import canonical, sha256
from analysis.errors import InputError
from analysis.manifest import (
    MANIFEST_FORMAT,
    Manifest,
    ResponseEntry,
    case_entry,
    design_of,
    rank_predictors,
    response_entry,
)
from analysis.method import current_method
from analysis.plan import Plan
from analysis.scores import DOMINANCE, IMPORTED, LENGTH, LOGPROB, PROBE_PREFIX
from analysis.spec.pairs import sealed_pairs
from analysis.spec.planning import plan_of
from clinstudy.core import audit
from clinstudy.core.states import DRAFT, SEALED, WrongState, lock, require
from clinstudy.models import Case, Job, Record, Response, Study
from clinstudy.queue.kinds import GENERATING
from clinstudy.raters.assignments import assign
from clinstudy.studies import review
from clinstudy.studies.question_needs import unmet_needs

RESPONSE_FIELDS = ("text", "prompt", "trace_sha256", "model", "seed", "capped", "scores", "hashes", "origin")


def obstacles(study: Study) -> list[str]:
    """What must be put right before the draft can be sealed."""
    spec, found = study.spec, []
    kept = study.cases.filter(dropped="")
    count = kept.count()
    if not count:
        found.append("The study has no cases. Add cases or import responses.")
    elif count <= spec.rating.practice_cases:
        found.append("Every case would be a practice case. Add cases, or ask for fewer practice cases.")
    done = Response.objects.filter(case__in=kept, state=Response.State.DONE)
    if missing := count * len(spec.conditions) - done.count():
        whole = done.values("case").annotate(n=Count("id")).filter(n=len(spec.conditions)).values("case")
        example = kept.exclude(id__in=whole).earliest("id")
        has = set(done.filter(case=example).values_list("condition", flat=True))
        lacks = next(name for name in spec.condition_names if name not in has)
        found.append(
            f"Responses are missing ({missing:,}), such as {lacks!r} for case {example.key!r}."
            " Generate or import them, or drop those cases."
        )
    if study.jobs.filter(kind__in=GENERATING, state__in=Job.OPEN).exists():
        found.append("Generation is still running. Wait for it, or cancel it.")
    if 0 < (scored := count - spec.rating.practice_cases) < spec.rating.repeats:
        found.append(
            f"The design repeats {spec.rating.repeats} cases, but the study has only {scored} to repeat."
            " Add cases, or ask for fewer hidden repeats."
        )
    labels = {condition.guess_label for condition in spec.conditions}
    if spec.rating.guess_cases and ("" in labels or len(labels) < len(spec.conditions)):
        found.append("The closing question needs a description of each condition (guess_label), each different.")
    return found + unmet_needs(study)


def provisional_plan(study: Study) -> Plan:
    """The plan as a seal would spell it out, given the scores that the responses have or are going to have."""
    spec = study.spec
    if study.state != DRAFT:
        return spec.plan
    # A score from inside a model predicts only between two conditions of that model, or in a study of one.
    models = [spec.model_of(condition) for condition in spec.conditions]
    traced = [c for c in spec.conditions if spec.model_of(c) and models.count(spec.model_of(c)) >= min(2, len(models))]
    predictors = [LENGTH, *([LOGPROB, *(PROBE_PREFIX + name for name in spec.probe_signs)] if traced else [])]
    if spec.target and any(spec.centers_of(condition) for condition in traced):
        predictors.append(DOMINANCE)
    elif spec.plan.primary.predictor == DOMINANCE:
        raise InputError(
            "The primary test needs dominance scores. Choose a chapter, and concept centers for the model; they are"
            " fitted in the Lab."
        )
    if Response.objects.filter(case__study=study, case__dropped="", scores__has_key=IMPORTED).exists():
        predictors.append(IMPORTED)
    return plan_of(spec, rank_predictors(predictors))


def build_manifest(study: Study, secret: str) -> Manifest:
    spec = study.spec
    responses = Response.objects.filter(case__study=study, case__dropped="")
    predictors = rank_predictors(name for scores in responses.values_list("scores", flat=True) for name in scores)
    by_case: dict[int, dict[str, ResponseEntry]] = defaultdict(dict)
    instruments: dict[str, dict[str, Any]] = {}
    for response in responses.values("case_id", "condition", *RESPONSE_FIELDS).iterator():
        by_case[response["case_id"]][response["condition"]] = response_entry(response, predictors)
        if response["hashes"] and instruments.setdefault(response["model"], response["hashes"]) != response["hashes"]:
            raise InputError(
                f"Responses of {response['model']} were traced with different weights, centers or probes, so their"
                " scores cannot be compared. Generate them again."
            )
    fields = ("id", "key", "messages", "rubric", "sources", "attributes")
    kept = list(study.cases.filter(dropped="").order_by("id").values(*fields))
    scored = len(kept) - spec.rating.practice_cases
    cases = [case_entry(case | {"practice": n >= scored}, by_case[case["id"]]) for n, case in enumerate(kept)]
    predicting = {
        name for case in cases[:scored] for gaps in case["gaps"].values() for name in gaps if gaps[name] is not None
    }
    plan = plan_of(spec, rank_predictors(predicting) if len(spec.conditions) > 1 else predictors)
    roles = [condition.model_dump() | {"role": spec.role_of(condition)} for condition in spec.conditions]
    events, head = audit.head(study)
    return {
        "format": MANIFEST_FORMAT,
        "method": current_method(),
        "study": study.slug,
        "secret": secret,
        "spec": spec.with_changes(plan=plan.model_dump(), conditions=roles).model_dump(mode="json"),
        "predictors": predictors,
        "models": instruments,
        "cases": cases,
        "dropped": list(study.cases.exclude(dropped="").order_by("id").values("key", reason=F("dropped"))),
        "audit": {"events": events, "hash": head},
    }


def _with_their_pairs(study: Study, manifest: Manifest) -> list[Case]:
    """The pairs follow from the manifest. Each case keeps its own, so that a rater's page need not draw them all."""
    design = design_of(manifest)
    drawn = sealed_pairs(study.spec, design.secret, design.cases, design.practice)
    keys = study.cases.filter(dropped="").values_list("pk", "key") if drawn else []
    return [Case(pk=pk, pairs=drawn[key]) for pk, key in keys]


def seal(study: Study, actor: str, approve: Callable[[list[review.Finding]], None] | None = None) -> str:
    """Returns the fingerprint. Whatever the review still flags is recorded as kept, but only if the seal succeeds.

    `approve` is shown the review's findings, and may refuse by raising. The hashing happens outside the transaction.
    """
    study.refresh_from_db()
    require(study, DRAFT)
    if found := obstacles(study):
        raise InputError(found[0])
    revision, secret = study.revision, secrets.token_hex(32)
    findings = review.current(study)
    manifest = build_manifest(study, secret)
    if approve:
        approve(findings)
    decision = None
    if undecided := [finding for finding in findings if finding.undecided]:
        decision = audit.next_event(study, actor, review.KEPT, **review.decision(undecided))
        manifest["audit"] = {"events": decision.number, "hash": decision.hash}  # so that the fingerprint covers it
    content = canonical(manifest)
    fingerprint = sha256(content)
    paired = _with_their_pairs(study, manifest)
    with transaction.atomic():
        lock(study, DRAFT)
        if study.revision != revision or (decision and audit.head(study)[0] + 1 != decision.number):
            raise WrongState("The draft changed while it was being sealed. Check it, and seal it again.")
        if decision:
            decision.save()
        study.cases.filter(key__in=[case["key"] for case in manifest["cases"] if case["practice"]]).update(
            practice=True
        )
        Case.objects.bulk_update(paired, ["pairs"], batch_size=200)
        study.records.create(name=Record.MANIFEST, content=content)
        Study.objects.filter(pk=study.pk).update(
            state=SEALED,
            secret=secret,
            fingerprint=fingerprint,
            spec_json=json.dumps(manifest["spec"]),
            sealed_at=timezone.now(),
        )
        audit.record(study, actor, "sealed", fingerprint=fingerprint)
    study.refresh_from_db()
    review.forget(study)
    assign(study, actor)
    return fingerprint
