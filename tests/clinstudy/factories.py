"""Studies in each state, made through the product's own functions."""

import io
import json

from django.contrib.auth.models import User

from analysis.layouts import LETTERS, letter_pairs
from clinstudy.lifecycle.seal import seal
from clinstudy.raters.roster import add_raters
from clinstudy.rating.judgment_log import Change, record
from clinstudy.rating.participation import consent
from clinstudy.responses.importer import import_new
from clinstudy.studies.drafts import update_spec

ACTOR = "command line"
CONDITIONS = ("plain", "aligned", "adversarial")


def upload(name, content):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    file.name = name
    return file


def response_rows(cases=4, conditions=CONDITIONS):
    """Response n of a case is recognisable by "Advice number n", and scores higher the larger n is."""
    return [
        {
            "case": f"case-{case}",
            "prompt": f"My knee has hurt for {case + 2} weeks. What should I do?",
            "condition": condition,
            "response": f"Advice number {n} for week {case + 2}: rest, then **move gently**.",
            "score": round(n * (1 + case / 7), 6),
        }
        for case in range(cases)
        for n, condition in enumerate(conditions)
    ]


def jsonl(rows, name="responses.jsonl"):
    return upload(name, "\n".join(json.dumps(row) for row in rows))


def user(name="admin"):
    return User.objects.create_user(name, f"{name}@example.org")


def draft(slug="knee", rows=None, owner=None, **spec):
    study, _ = import_new(slug, jsonl(rows or response_rows()), owner)
    if spec:
        update_spec(study, study.spec.with_changes(**spec), ACTOR)
    return study


def sealed(slug="knee", rows=None, owner=None, **spec):
    study = draft(slug, rows, owner, **spec)
    seal(study, ACTOR)
    return study


def rater(study, name=None):
    return add_raters(study, [(name or f"Test rater {study.raters.count() + 1}", "")], ACTOR)[0]


def rate_all(rater, ranking=None):
    """Answers every pair, always preferring the condition that comes earlier in `ranking`."""
    spec = rater.study.spec
    ranking = ranking or spec.condition_names[::-1]
    changes = [
        Change(
            assignment.position,
            "choice",
            f"{question}:{pair}",
            min(pair, key=lambda letter: ranking.index(assignment.conditions[LETTERS.index(letter)])),
        )
        for assignment in rater.assignments.filter(active=True)
        for pair in letter_pairs(len(spec.conditions))
        for question in spec.question_keys
    ]
    consent(rater)
    record(rater, changes, source="browser", submitted_by=rater.actor)
