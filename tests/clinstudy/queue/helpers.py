from analysis.spec import parse_spec
from analysis.traces import Trace
from clinstudy.core import files
from clinstudy.core.paths import FIXTURES
from clinstudy.queue import runner
from clinstudy.responses import generation
from clinstudy.studies import drafts
from tests.clinstudy import factories as make

NOTES = FIXTURES / "demo" / "notes.jsonl"


def new_draft(model, slug="knee", prompts=("My knee hurts.", "My hip is stiff."), **spec):
    study = drafts.create(slug, parse_spec({"cohort": {"chapter": "musculoskeletal"}, "model": model} | spec))
    for number, prompt in enumerate(prompts):
        study.cases.create(key=f"case-{number}", messages=[{"role": "user", "content": prompt}])
    return study


def generate(study):
    job = generation.retry(study, make.ACTOR)
    runner.drain("model")
    job.refresh_from_db()
    return job


def stored(study):
    return {(row.case.key, row.condition): row for row in generation.responses_of(study).select_related("case")}


def trace_of(row):
    return Trace.from_bytes(files.get(row.trace_key, row.trace_sha256))
