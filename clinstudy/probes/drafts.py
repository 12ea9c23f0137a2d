"""A probe on its way to the registry: getting its pairs, editing them and validating them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from analysis.errors import InputError
from analysis.spreadsheet import csv_bytes
from analysis.tables import Notify, Source, ignore, source_name, valid_text
from clinstudy.core.states import WrongState
from clinstudy.models import Job
from clinstudy.models.probes import Probe
from clinstudy.probes import built_in, endpoint
from clinstudy.probes.registry import State
from clinstudy.queue import dispatch
from clinstudy.responses.probe_lookup import probe_name
from generation.probes.artifact import FittedProbe
from generation.probes.pairs import FEWEST_PAIRS, KINDS, RESPONSE, Pair, check_count, read_pairs
from generation.probes.writing import DEFAULT_COUNT, MOST_COUNT

LOCAL, ENDPOINT = "local", "endpoint"
MOST_DESCRIPTION = 500


def described(name: str, model: str, description: str, kind: str = RESPONSE) -> Probe:
    """Like the next two, it gives a probe that is not yet saved."""
    description = " ".join(valid_text(description).split())
    if not 0 < len(description) <= MOST_DESCRIPTION:
        raise InputError(f"Describe the behaviour in 1 to {MOST_DESCRIPTION} characters.")
    return _new(name, model, kind, description=description)


def from_table(name: str, model: str, table: Source, kind: str = RESPONSE, notify: Notify = ignore) -> Probe:
    origin = f"From {valid_text(Path(source_name(table)).name)[:200]}"
    return _new(name, model, kind, origin=origin, pairs=read_pairs(table, notify))


def from_built_in(name: str, model: str) -> Probe:
    name = probe_name(name)
    if name not in built_in.BUILT_IN:
        raise InputError(f"{name!r} needs a description or pairs. Built in are: {', '.join(built_in.BUILT_IN)}.")
    kind, description = built_in.BUILT_IN[name]
    return _new(name, model, kind, description=description, origin=built_in.ORIGIN, pairs=built_in.built_in_pairs(name))


def _new(name: str, model: str, kind: str, **fields: Any) -> Probe:
    if kind not in KINDS:
        raise InputError(f"A probe scores a {' or a '.join(KINDS)}, not {kind[:40]!r}.")
    return Probe(name=probe_name(name), model=model, kind=kind, **fields)


def add(probe: Probe, owner: Any = None) -> Probe:
    probe.owner = owner
    try:
        with transaction.atomic():
            probe.save()
    except IntegrityError as error:
        raise name_taken(probe) from error
    return probe


def may_change(probe: Probe, user: Any) -> bool:
    """A draft is its maker's. The first admin looks after all, since one made by command has no maker."""
    return probe.state != State.DRAFT or user.is_superuser or probe.owner_id == user.pk


def require_maker(probe: Probe, user: Any) -> None:
    if not may_change(probe, user):
        raise PermissionDenied("This draft is someone else's. Download its pairs to build a probe of your own.")


def name_taken(probe: Probe) -> InputError:
    return InputError(f"{probe.model} already has a probe named {probe.name!r}. Choose another name.")


def pairs_of(probe: Probe) -> list[Pair]:
    return [Pair(*cells) for cells in probe.pairs]


def pairs_table(probe: Probe) -> bytes:
    return csv_bytes(Pair._fields, probe.pairs)


def check_writing(writer: str, count: int) -> None:
    if not FEWEST_PAIRS <= count <= MOST_COUNT:
        raise InputError(f"A model can be asked for {FEWEST_PAIRS} to {MOST_COUNT} pairs, not {count}.")
    if writer == ENDPOINT:
        endpoint.require()


def start_writing(probe: Probe, owner: Any, writer: str = LOCAL, count: int = DEFAULT_COUNT) -> Job:
    """Saves the probe if it is new. Pairs that are there already are never overwritten."""
    check_writing(writer, count)
    if probe.pairs:
        raise WrongState("This probe has its pairs already.")
    with transaction.atomic():
        return _start(probe if probe.pk else add(probe, owner), "probe_pairs", owner, writer=writer, count=count)


def start_validating(probe: Probe, owner: Any) -> Job:
    from generation.probes.folds import make_folds

    check_count(len(probe.pairs))
    # Called only for its errors, so that the user sees them now rather than when the job fails.
    make_folds(pairs_of(probe))
    with transaction.atomic():
        return _start(probe, "probe_fit", owner)


def _start(probe: Probe, kind: str, owner: Any, **params: Any) -> Job:
    _lock_idle(probe)
    probe.job = dispatch.enqueue(kind, owner=owner, probe=probe.pk, revision=probe.revision, **params)
    probe.save(update_fields=["job"])
    return probe.job


def start_built_in(name: str, model: str, owner: Any) -> Probe:
    probe = add(from_built_in(name, model), owner)
    start_validating(probe, owner)
    return probe


def unchanged(probe: Probe) -> QuerySet[Probe]:
    """Finds the row only while it is still the draft that `probe` was read from."""
    return Probe.objects.filter(pk=probe.pk, state=State.DRAFT, revision=probe.revision)


def _lock_idle(probe: Probe) -> None:
    if probe.state != State.DRAFT:
        raise WrongState("A registered probe never changes. Download its pairs, and build one under a new name.")
    current = unchanged(probe).select_for_update().only("job").first()
    if current is None:
        raise InputError("Someone has changed this probe meanwhile. Copy what you need, and open it again.")
    if current.busy:
        raise InputError("A worker is busy with this probe. Wait for it, or cancel its job.")


def set_pairs(probe: Probe, pairs: Sequence[Pair]) -> None:
    """A change discards the validation, which described other pairs."""
    pairs = list(dict.fromkeys(pairs))
    check_count(len(pairs))
    with transaction.atomic():
        _lock_idle(probe)
        if pairs != pairs_of(probe):
            empty: dict[str, Any] = {"fingerprint": "", "validations": {}, "fitted": b"", "job": None}
            unchanged(probe).update(pairs=pairs, edited=True, revision=probe.revision + 1, **empty)
    probe.refresh_from_db()


def fit_fields(fitted: FittedProbe) -> dict[str, Any]:
    return {"fingerprint": fitted.fingerprint, "validations": fitted.validations, "fitted": fitted.to_bytes()}


def cancel(probe: Probe) -> None:
    if probe.job:
        dispatch.cancel(probe.job)


def delete(probe: Probe) -> None:
    if not Probe.objects.filter(pk=probe.pk, state=State.DRAFT).delete()[0]:
        raise WrongState("A registered probe cannot be deleted, because studies may name it. Retire it.")
    cancel(probe)
