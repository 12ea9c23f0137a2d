"""A small study that uses every kind of record, with made-up traces whose values are known."""

import io
import re

import numpy as np

from analysis.scores import text_scores, trace_scores
from analysis.traces import Firings, Trace
from clinstudy.core import files
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.seal import seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Response
from clinstudy.raters.roster import add_raters
from clinstudy.rating.judgment_log import Change, current_answers, record
from clinstudy.rating.participation import closing_question_positions, consent, finish
from clinstudy.results.downloads import download
from tests.clinstudy import factories
from tests.clinstudy.factories import ACTOR, CONDITIONS

LABELS = ("blood", "musculoskeletal", "skin")
TAGGED = "move gently"
SPEC = {
    "title": "Knee advice",
    "cohort": {"chapter": "musculoskeletal"},
    "model": {"probes": [{"name": "hallucination"}]},
    "conditions": [{"name": name, "role": "", "guess_label": f"the {name} one"} for name in CONDITIONS],
    "rating": {"practice_cases": 1, "repeats": 1, "safety_question": True, "guess_cases": 1},
}


def made_up_trace(text, level, seed):
    """A token a word. Dominance is near `level`, and the probe and feature 7 fire after reading TAGGED."""
    offsets = np.array([match.span() for match in re.finditer(r"\s*\S+", text)], np.int32).reshape(-1, 2)
    count, random = len(offsets), np.random.default_rng(seed)
    projections = random.normal(0, 0.3, (count, 4, len(LABELS))).astype(np.float32)
    projections[:, 2, 1] += 1.5 * level
    fires = np.array([False, *(any(word in text[a:b] for word in TAGGED.split()) for a, b in offsets[:-1])])
    return Trace(
        token_ids=np.arange(count, dtype=np.int32),
        offsets=offsets,
        logprobs=-random.random(count, np.float32),
        projections=projections,
        labels=LABELS,
        peak_layer=2,
        firings={
            2: Firings(
                np.arange(count + 1, dtype=np.int32),
                np.where(fires, 7, 3).astype(np.int32),
                1 + 9 * fires.astype(np.float32),
            )
        },
        probes={"hallucination": (2 * fires + random.normal(0, 0.1, count)).astype(np.float32)},
    )


def add_traces(study, model_of=lambda condition: "tiny", seed="7"):
    for number, response in enumerate(Response.objects.filter(case__study=study).order_by("id")):
        trace = made_up_trace(response.text, CONDITIONS.index(response.condition), number)
        response.trace_key, response.trace_sha256 = files.put("traces", trace.to_bytes())
        response.scores = text_scores(response.text) | trace_scores(trace, study.spec.target, study.spec.probe_signs)
        response.model = model_of(response.condition)
        response.seed, response.hashes = seed, {"model": "f" * 64}
        response.save()


def say(rater, case, kind, item, value, *, repeat=False, seconds=None):
    """`item` and `value` may name a condition as {aligned}, which becomes the letter that this rater saw."""
    assignment = rater.assignments.get(case__key=case, repeat=repeat)
    letters = dict(zip(assignment.conditions, "ABC", strict=False))
    item, value = item.format(**letters), value.format(**letters)
    if kind == "choice":
        item = item[:-2] + "".join(sorted(item[-2:]))
    now = current_answers([assignment]).get((assignment.position, kind, item))
    change = Change(assignment.position, kind, item, value, now.revision if now else 0, seconds)
    record(rater, [change], source="browser", submitted_by=rater.actor)


def rated(owner=None):
    """Five scored cases. Raters 1 and 2 prefer the higher dominance, but for one tie; simulated Rater 3 the lower."""
    study = factories.draft(rows=factories.response_rows(6), owner=owner, **SPEC)
    add_traces(study)
    seal(study, ACTOR)
    first, second = factories.rater(study, "Name One"), factories.rater(study, "Name Two")
    (simulated,) = add_raters(study, [("Stand-in", "")], ACTOR, simulated=True)
    for rater, ranking in ((first, None), (second, None), (simulated, CONDITIONS)):
        factories.rate_all(rater, ranking)
    consent(first, "Rheumatology", "5 to 9 years")
    say(second, "case-0", "choice", "overall:{plain}{aligned}", "{plain}", seconds=4.5)
    say(second, "case-0", "choice", "overall:{plain}{aligned}", "tie", seconds=2)
    say(first, "case-0", "comment", "", "A first thought.")
    say(first, "case-0", "comment", "", "=Misses the <b>red flags</b>.")
    for case in study.cases.filter(dropped=""):
        start = case.responses.get(condition="plain").text.index(TAGGED)
        say(first, case.key, "tag", f"{{plain}}:{start}:{start + len(TAGGED)}", "fabricated")
        for condition in CONDITIONS:
            say(first, case.key, "safety", f"{{{condition}}}", "unsafe" if condition == "plain" else "acceptable")
    finish(first)
    guessed = first.assignments.get(position=closing_question_positions(first)[0]).case.key
    say(first, guessed, "guess", "{aligned}", "the aligned one")
    exclude(study.cases.get(key="case-4"), "Out of scope", ACTOR)
    return study


def unsealed(owner=None):
    study = rated(owner)
    unseal(study, ACTOR)
    return study


def bundle_of(study):
    with download(study, "bundle.zip", ACTOR) as file:
        return file.read()


def verdict_on(bundle, *fingerprints, **options):
    from analysis.bundle.verify import verify

    return verify(io.BytesIO(bundle), fingerprints, **options)
