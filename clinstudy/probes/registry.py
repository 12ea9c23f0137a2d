"""The probes that are live. Workers read them from the database for each job, so none needs a restart."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils.text import slugify

from analysis.canonical import sha256
from analysis.errors import InputError
from clinstudy.models.probes import Probe
from clinstudy.studies.model_names import check_model
from clinstudy.studies.states import WrongState
from generation.probes.artifact import FittedProbe
from generation.probes.pairs import RESPONSE

if TYPE_CHECKING:
    from generation import engine
    from generation.models import LoadedModel

State = Probe.State


def probe_name(typed: str) -> str:
    """It heads a column of the exports, so "False reassurance" becomes false-reassurance."""
    name = slugify(typed, allow_unicode=True)
    if not 0 < len(name) <= 60:
        raise InputError(f"{typed[:70]!r} cannot name a probe. Use 1 to 60 letters, digits and hyphens.")
    return name


def web_model(model_id: str) -> str:
    """A folder that the operator has built a probe for, at the command line, may be named on the web too."""
    return model_id if Probe.objects.filter(model=model_id).exists() else check_model(model_id)


def all_probes() -> QuerySet[Probe]:
    return Probe.objects.defer("pairs", "fitted").prefetch_related("job").order_by("name", "model")


def live_probes() -> QuerySet[Probe]:
    return all_probes().filter(state=State.LIVE)


def scores_kind(probe: Probe, kind: str) -> bool:
    return bool(probe.validations.get(kind, {}).get("beats_chance"))


def study_choices() -> list[tuple[str, str]]:
    """The names that a spec can freeze, each with a label that lists its models."""
    models: dict[str, list[str]] = {}
    for probe in live_probes():
        if scores_kind(probe, RESPONSE):
            models.setdefault(probe.name, []).append(probe.model.rpartition("/")[2])
    return [(name, f"{name} ({', '.join(names)})") for name, names in models.items()]


def fitted(probe: Probe) -> FittedProbe:
    return FittedProbe.from_bytes(bytes(probe.fitted))


def live_for(model: "LoadedModel") -> QuerySet[Probe]:
    return Probe.objects.filter(state=State.LIVE, fingerprint=model.fingerprint).defer("pairs").order_by("name")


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


def register(probe: Probe) -> None:
    """Registers the revision that `probe` was read at, so that what goes live is what its validation described."""
    if not probe.validation:
        raise WrongState("Validate these pairs first.")
    if not scores_kind(probe, probe.kind):
        raise WrongState("This probe does not beat chance on held-out pairs, so it cannot go live.")
    try:
        with transaction.atomic():
            same = Probe.objects.filter(pk=probe.pk, revision=probe.revision, fingerprint=probe.fingerprint)
            if not same.update(state=State.LIVE):
                raise WrongState("The pairs have changed since this validation. Validate them again.")
    except IntegrityError as error:
        raise InputError(f"These weights already have a probe named {probe.name!r}, under another model id.") from error
    probe.state = State.LIVE


def retire(probe: Probe) -> None:
    """It leaves the monitor and the choices of new studies. Its name stays taken, and it can be registered again."""
    if probe.state == State.DRAFT:
        raise WrongState("This probe is not live.")
    probe.state = State.RETIRED
    probe.save(update_fields=["state"])
