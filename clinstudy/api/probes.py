"""The probe builder: getting pairs, editing and validating them, and registering the probe."""

from typing import Any

from django.shortcuts import get_object_or_404
from rest_framework.fields import BooleanField, CharField, ChoiceField, DictField, FileField, FloatField, IntegerField

from clinstudy.api.routes import STAFF, Call, Routes
from clinstudy.api.shapes import JobStatus, shape, text, whole, with_notices
from clinstudy.models.probes import Probe
from clinstudy.probes import drafts, registry
from clinstudy.probes.built_in import BUILT_IN
from clinstudy.responses import probe_lookup
from generation.probes.pairs import KINDS, MOST_PAIRS, RESPONSE, Pair, clean_pair
from generation.probes.writing import DEFAULT_COUNT

route = Routes("Probes")
PROBE = "probes/<int:number>/"

MODEL = {"model": CharField(help_text="Its Hugging Face id.")}
NEW = {"name": CharField(), **MODEL, "kind": ChoiceField(KINDS, default=RESPONSE, help_text="What it will score.")}
WRITING = {
    "writer": ChoiceField([drafts.LOCAL, drafts.ENDPOINT], default=drafts.LOCAL),
    "count": whole("Pairs to ask for.", default=DEFAULT_COUNT),
}
SEEN = {"revision": whole("The revision that you last saw.")}
Described = shape("DescribedProbe", **NEW, description=CharField(), **WRITING)
Uploaded = shape("UploadedProbe", **NEW, file=FileField())
BuiltIn = shape("BuiltInProbe", name=ChoiceField(list(BUILT_IN)), **MODEL)
Writing = shape("PairWriting", **WRITING)
Seen = shape("ProbeRevision", **SEEN)
PairShape = shape(
    "ProbePair",
    positive=CharField(help_text="It shows the behaviour."),
    negative=CharField(),
    prompt=text("What both texts answer."),
    topic=text(),
    template=text("The family of phrasings."),
)
NewPairs = shape("ProbePairs", **SEEN, pairs=PairShape(many=True, max_length=MOST_PAIRS))
ProbeShape = shape(
    "Probe",
    id=IntegerField(),
    **{name: CharField() for name in ("name", "model", "description", "origin")},
    kind=ChoiceField(KINDS),
    state=ChoiceField(Probe.State.values),
    edited=BooleanField(),
    revision=IntegerField(help_text="Of the pairs."),
    auroc=FloatField(allow_null=True, help_text="On held-out pairs. Null until the present pairs are validated."),
    validations=DictField(help_text="By kind of text."),
    job=JobStatus(allow_null=True, help_text="The latest."),
)


def _model(call: Call) -> str:
    return registry.web_model(call.given["model"])


@route("GET", "probes/", STAFF, gives=ProbeShape, paged=True)
def list_probes(call: Call) -> Any:
    """Every probe: drafts, live and retired"""
    return probe_lookup.all_probes()


@route("POST", "probes/", STAFF, takes=Described, gives=ProbeShape, status=202)
def describe_probe(call: Call) -> Probe:
    """Have a model write a new probe's pairs from a description"""
    given = call.given
    probe = drafts.described(given["name"], _model(call), given["description"], given["kind"])
    drafts.start_writing(probe, call.user, given["writer"], given["count"])
    return probe


@route("POST", "probes/upload/", STAFF, takes=Uploaded, gives=with_notices("UploadedProbe", ProbeShape), status=201)
def upload_probe(call: Call) -> Probe:
    """Start a probe from a table of pairs

    Its columns are `positive` and `negative`, and optionally `prompt`, `topic` and `template`.
    """
    given = call.given
    probe = drafts.from_table(given["name"], _model(call), given["file"], given["kind"], call.notices.append)
    return drafts.add(probe, call.user)


@route("POST", "probes/built-in/", STAFF, takes=BuiltIn, gives=ProbeShape, status=202)
def fit_built_in_probe(call: Call) -> Probe:
    """Fit and validate a built-in probe for a model"""
    return drafts.start_built_in(call.given["name"], _model(call), call.user)


@route("GET", PROBE, STAFF, gives=ProbeShape)
def get_probe(call: Call, number: int) -> Probe:
    """A probe, with its validation and how far its job is"""
    return get_object_or_404(Probe.objects.select_related("job"), pk=number)


def _to_change(call: Call, number: int) -> Probe:
    probe = get_probe(call, number)
    drafts.require_maker(probe, call.user)
    return probe


@route("DELETE", PROBE, STAFF)
def delete_probe(call: Call, number: int) -> None:
    """Delete a draft of yours"""
    drafts.delete(_to_change(call, number))


@route("GET", PROBE + "pairs/", STAFF, gives=PairShape, paged=True)
def list_probe_pairs(call: Call, number: int) -> list[Pair]:
    """A probe's pairs"""
    return drafts.pairs_of(get_probe(call, number))


@route("PUT", PROBE + "pairs/", STAFF, takes=NewPairs, gives=ProbeShape)
def replace_probe_pairs(call: Call, number: int) -> Probe:
    """Replace a draft's pairs

    A change discards the validation.
    """
    probe = _as_seen(call, number)
    rows = enumerate(call.given["pairs"], 1)
    drafts.set_pairs(probe, [clean_pair([row[name] for name in Pair._fields], f"Pair {n}") for n, row in rows])
    return probe


def _as_seen(call: Call, number: int) -> Probe:
    probe = _to_change(call, number)
    probe.revision = call.given["revision"]
    return probe


@route("POST", PROBE + "write/", STAFF, takes=Writing, gives=ProbeShape, status=202)
def write_probe_pairs(call: Call, number: int) -> Probe:
    """Try again to write the pairs of a draft that got none"""
    drafts.start_writing(probe := _to_change(call, number), call.user, **call.given)
    return probe


@route("POST", PROBE + "validate/", STAFF, gives=ProbeShape, status=202)
def validate_probe(call: Call, number: int) -> Probe:
    """Fit a draft to its pairs, and validate it"""
    drafts.start_validating(probe := _to_change(call, number), call.user)
    return probe


@route("DELETE", PROBE + "job/", STAFF)
def cancel_probe_job(call: Call, number: int) -> None:
    """Cancel the writing or the validation"""
    drafts.cancel(_to_change(call, number))


@route("POST", PROBE + "register/", STAFF, takes=Seen, gives=ProbeShape)
def register_probe(call: Call, number: int) -> Probe:
    """Make a probe live, if it beats chance"""
    registry.register(probe := _as_seen(call, number))
    return probe


@route("POST", PROBE + "retire/", STAFF, gives=ProbeShape)
def retire_probe(call: Call, number: int) -> Probe:
    """Take a probe out of the monitor and of new studies"""
    registry.retire(probe := _to_change(call, number))
    return probe
