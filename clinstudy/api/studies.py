"""Studies and their specs."""

from io import BytesIO
from typing import Any

from django.http import FileResponse
from drf_spectacular.utils import extend_schema_field
from rest_framework.fields import (
    BooleanField,
    CharField,
    ChoiceField,
    DateTimeField,
    DictField,
    FileField,
    IntegerField,
)

from analysis.chapters import CHAPTERS
from analysis.errors import InputError
from analysis.spec import Spec, parse_spec
from analysis.spec.toml_file import MAX_BYTES, read_spec, write_spec
from clinstudy.access import roles
from clinstudy.api.routes import ACCOUNT, ADMIN, FILE, MEMBER, STAFF, STUDY, Call, Routes
from clinstudy.api.shapes import flag, shape, text
from clinstudy.models import Member, Study
from clinstudy.studies import drafts, presets
from clinstudy.studies.model_names import check_models

route = Routes("Studies")


@extend_schema_field(Spec)
class SpecField(DictField):
    """Checked by the spec's own rules, so that a refusal reads as it does everywhere else."""

    def to_representation(self, spec: Any) -> dict[str, Any]:
        return spec.model_dump(mode="json")


SUMMARY = {
    "slug": CharField(source="study.slug"),
    "title": CharField(source="study.title"),
    "state": ChoiceField(Study.State.values, source="study.state"),
    "role": ChoiceField(Member.Role.values, help_text="Yours."),
    "rating_open": BooleanField(source="study.rating_open"),
    "fingerprint": CharField(source="study.fingerprint"),
    "unseal_requested_by": CharField(source="study.unseal_requested_by"),
    "created_at": DateTimeField(source="study.created_at"),
    "sealed_at": DateTimeField(source="study.sealed_at", allow_null=True),
    "unsealed_at": DateTimeField(source="study.unsealed_at", allow_null=True),
}
Summary = shape("StudySummary", **SUMMARY)
Detail = shape("Study", **SUMMARY, spec=SpecField(source="study.spec"))
NewStudy = shape(
    "NewStudy",
    slug=CharField(help_text="Its name in addresses: letters, digits, hyphens and underscores."),
    title=text(),
    preset=CharField(required=False),
    copy_of=CharField(required=False, help_text="A study of yours, whose design and cases are taken."),
    spec=SpecField(required=False),
)
DISCARD = flag("Agrees to discard finished responses that the new spec no longer describes.")
RENAMED = DictField(child=CharField(), default=dict, help_text="New names by old, of conditions that keep responses.")
SpecChange = shape("SpecChange", spec=SpecField(), discard=DISCARD, renamed=RENAMED)
SpecFile = shape("SpecFile", file=FileField(), discard=DISCARD)
Preset = shape("Preset", key=CharField(), name=CharField(), summary=CharField(), spec=SpecField())
Chapter = shape("Chapter", **{name: CharField() for name in ("key", "title", "aligned_role", "adversarial_role")})
Event = shape(
    "AuditEvent",
    number=IntegerField(),
    **{name: CharField() for name in ("time", "actor", "action", "hash")},
    details=DictField(),
)


@route("GET", "presets/", ACCOUNT, gives=Preset, paged=True)
def list_presets(call: Call) -> list[presets.Preset]:
    """The designs that a study can start from"""
    return list(presets.presets().values())


@route("GET", "chapters/", ACCOUNT, gives=Chapter, paged=True)
def list_chapters(call: Call) -> Any:
    """The chapters, with their default roles"""
    return CHAPTERS


@route("GET", "studies/", ACCOUNT, gives=Summary, paged=True)
def list_studies(call: Call) -> Any:
    """Your studies"""
    return roles.memberships(call.user).order_by("study")


@route("POST", "studies/", STAFF, takes=NewStudy, gives=Detail, status=201)
def create_study(call: Call) -> Member:
    """Create a draft, with you as its admin

    Give one of `preset`, `copy_of` and `spec`. To bring your own responses, use the preset `own`.
    """
    given, slug, title = call.given, call.given["slug"], call.given["title"]
    if len(given.keys() & {"preset", "copy_of", "spec"}) != 1:
        raise InputError("Give exactly one of preset, copy_of and spec.")
    if "preset" in given:
        study = presets.from_preset(given["preset"], slug, call.user, title)
    elif "copy_of" in given:
        study = presets.copy_study(roles.member_of(call.user, given["copy_of"]).study, slug, call.user, title)
    else:
        spec = parse_spec(given["spec"] | ({"title": title} if title else {}))
        check_models(spec)
        study = drafts.create(slug, spec, call.user)
    return study.members.get()


@route("GET", STUDY, MEMBER, gives=Detail)
def get_study(call: Call) -> Member:
    """A study and its spec"""
    return call.member


@route("DELETE", STUDY, ADMIN)
def delete_draft(call: Call) -> None:
    """Delete a draft. A sealed study cannot be deleted"""
    drafts.delete(call.study)


def _save(call: Call, spec: Spec) -> Member:
    check_models(spec, call.study.spec)
    drafts.update_spec(call.study, spec, call.actor, discard=call.given["discard"], renamed=call.given.get("renamed"))
    return call.member


@route("PUT", STUDY + "spec/", ADMIN, takes=SpecChange, gives=Detail)
def replace_spec(call: Call) -> Member:
    """Replace a draft's spec. Settings left out take their defaults"""
    return _save(call, parse_spec(call.given["spec"]))


@route("PATCH", STUDY + "spec/", ADMIN, takes=SpecChange, gives=Detail)
def change_spec(call: Call) -> Member:
    """Change some of a draft's settings

    `{"spec": {"rating": {"repeats": 2}}}` changes that one setting. A list, or `plan.primary`, is replaced whole.
    """
    current, changes = call.study.spec.model_dump(), call.given["spec"]
    for name, change in changes.items():
        if name not in current:
            raise InputError(f"The spec has no setting {name[:60]!r}.")
        if isinstance(current[name], dict) and not isinstance(change, dict):
            raise InputError(f"The spec's {name} is an object of settings.")
    return _save(call, call.study.spec.with_changes(**changes))


@route("GET", STUDY + "spec.toml", MEMBER, gives=FILE)
def download_spec(call: Call) -> FileResponse:
    """The spec as a TOML file"""
    content = BytesIO(write_spec(call.study.spec).encode())
    return FileResponse(content, as_attachment=True, filename=f"{call.study.slug}.toml")


@route("PUT", STUDY + "spec.toml", ADMIN, takes=SpecFile, gives=Detail)
def upload_spec(call: Call) -> Member:
    """Replace a draft's spec with a TOML file"""
    file = call.given["file"]
    return _save(call, read_spec(file.read(MAX_BYTES + 1), file.name))


@route("GET", STUDY + "audit/", MEMBER, gives=Event, paged=True)
def list_audit_events(call: Call) -> Any:
    """The audit trail, oldest first"""
    return call.study.events.order_by("number")
