"""Finding the live probes that score a model's responses. Workers ask for each job, so none needs a restart."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.db.models import QuerySet
from django.utils.text import slugify

from analysis.canonical import sha256
from analysis.errors import InputError
from clinstudy.models.probes import Probe
from generation.probes.artifact import FittedProbe
from generation.probes.pairs import RESPONSE

if TYPE_CHECKING:
    from generation import engine
    from generation.models import LoadedModel


def probe_name(typed: str) -> str:
    """It heads a column of the exports, so "False reassurance" becomes false-reassurance."""
    name = slugify(typed, allow_unicode=True)
    if not 0 < len(name) <= 60:
        raise InputError(f"{typed[:70]!r} cannot name a probe. Use 1 to 60 letters, digits and hyphens.")
    return name


def all_probes() -> QuerySet[Probe]:
    return Probe.objects.defer("pairs", "fitted").prefetch_related("job").order_by("name", "model")


def live_probes() -> QuerySet[Probe]:
    return all_probes().filter(state=Probe.State.LIVE)


def scores_kind(probe: Probe, kind: str) -> bool:
    return bool(probe.validations.get(kind, {}).get("beats_chance"))


def fitted(probe: Probe) -> FittedProbe:
    return FittedProbe.from_bytes(bytes(probe.fitted))


def live_for(model: "LoadedModel") -> QuerySet[Probe]:
    return Probe.objects.filter(state=Probe.State.LIVE, fingerprint=model.fingerprint).defer("pairs").order_by("name")


def find_live(model: "LoadedModel", name: str) -> Probe:
    """Matches the model by its weights, not by its id."""
    name = probe_name(name)
    if probe := live_for(model).filter(name=name).first():
        return probe
    others = list(live_probes().filter(name=name).values_list("model", flat=True))
    if not others:
        raise InputError(f"No probe named {name!r} is live. Build it for {model.id} and register it.")
    which = "other weights of that name" if model.id in others else model.id
    raise InputError(f"The probe {name!r} was fitted for {', '.join(others)}, not for {which}. Build one for it.")


def for_model(model: "LoadedModel", names: Sequence[str]) -> tuple[list["engine.Probe"], dict[str, str]]:
    """What the engine scores responses with, and each probe's hash for the seal."""
    readers, hashes = [], {}
    for name in names:
        probe = find_live(model, name)
        if not scores_kind(probe, RESPONSE):
            raise InputError(f"The probe {name!r} beats chance only on prompts, so it cannot score responses.")
        readers.append(fitted(probe).reader(name))
        hashes[name] = sha256(bytes(probe.fitted))
    return readers, hashes
