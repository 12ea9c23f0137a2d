"""Starting a draft from a preset, or from another study."""

import secrets
import tomllib
from functools import cache
from typing import Any, NamedTuple

from django.db import transaction

from analysis.errors import InputError
from analysis.plan import Plan
from analysis.spec import Spec, parse_spec
from analysis.spec.planning import plan_of
from clinstudy.core import audit
from clinstudy.core.paths import FIXTURES
from clinstudy.core.states import DRAFT, UNSEALED
from clinstudy.models import Case, Study
from clinstudy.studies import drafts


class Preset(NamedTuple):
    key: str
    order: int
    name: str
    summary: str
    spec: Spec


@cache
def presets() -> dict[str, Preset]:
    found = []
    for path in (FIXTURES / "presets").glob("*.toml"):
        values = tomllib.loads(path.read_text("utf-8"))
        about = values.pop("preset")
        found.append(Preset(path.stem, **about, spec=parse_spec(values, path.name)))
    return {preset.key: preset for preset in sorted(found, key=lambda preset: preset.order)}


def from_preset(key: str, slug: str, owner: Any = None, title: str = "") -> Study:
    if key not in presets():
        raise InputError(f"There is no preset {key[:60]!r}. Choose one of: {', '.join(presets())}.")
    spec = presets()[key].spec
    return drafts.create(slug, spec.with_changes(title=title or spec.title), owner)


def copy_study(source: Study, slug: str, owner: Any = None, title: str = "") -> Study:
    """Takes the design and the cases. Responses stay behind, since a draft shows their conditions."""
    spec = source.spec if source.state == DRAFT else _reopened(source.spec)
    spec = spec.with_changes(title=title or f"Copy of {source.title}"[:300], registration="")
    if source.state != UNSEALED:
        # With the same seed, either study could show the conditions of responses that the other has sealed.
        spec = spec.with_changes(model={"seed": str(secrets.randbelow(10**9))})
    fields = ("key", "messages", "rubric", "sources", "attributes", "stratum", "dropped")
    cases = list(source.cases.order_by("id").values(*fields))
    with transaction.atomic():
        study = drafts.create(slug, spec, owner)
        Case.objects.bulk_create((Case(study=study, **case) for case in cases), batch_size=500)
        audit.record(study, drafts.creator(study), "copied", source=source.slug, cases=len(cases))
    return study


def _reopened(spec: Spec) -> Spec:
    """Sealing spells out the default roles and tests. In a copy they follow its chapter and conditions again."""
    conditions = [
        c.model_dump() | {"role": None if c.role == spec.role_of(c.model_copy(update={"role": None})) else c.role}
        for c in spec.conditions
    ]
    plan = spec.plan
    predictors = list(filter(None, [spec.plan.primary.predictor]))
    usual = plan_of(spec, predictors, Plan(primary=plan.primary))
    secondary = {"secondary": None} if usual.secondary == plan.secondary else {}
    return spec.with_changes(conditions=conditions, plan=secondary)
