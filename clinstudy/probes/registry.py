"""Registering and retiring probes, and offering them to a study. `responses.probe_lookup` finds the live ones."""

from django.db import IntegrityError, transaction

from analysis.errors import InputError
from clinstudy.core.states import WrongState
from clinstudy.models.probes import Probe
from clinstudy.responses.probe_lookup import live_probes, scores_kind
from clinstudy.studies.model_names import check_model
from generation.probes.pairs import RESPONSE

State = Probe.State


def web_model(model_id: str) -> str:
    """A folder that the operator has built a probe for, at the command line, may be named on the web too."""
    return model_id if Probe.objects.filter(model=model_id).exists() else check_model(model_id)


def study_choices() -> list[tuple[str, str]]:
    """The names that a spec can freeze, each with a label that lists its models."""
    models: dict[str, list[str]] = {}
    for probe in live_probes():
        if scores_kind(probe, RESPONSE):
            models.setdefault(probe.name, []).append(probe.model.rpartition("/")[2])
    return [(name, f"{name} ({', '.join(names)})") for name, names in models.items()]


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
