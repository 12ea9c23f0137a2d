"""Finding a study, locking it, and refusing what its state does not allow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

from analysis.errors import InputError
from clinstudy.core.prepared import prepared
from clinstudy.models import Study

DRAFT, SEALED, UNSEALED = Study.State.DRAFT, Study.State.SEALED, Study.State.UNSEALED
CHANGING = ("state", "revision", "rating_closed", "unseal_requested_by", "spec_json")


class WrongState(InputError):
    """The request is well formed, but not possible at this point in the study's life."""


def find(slug: str) -> Study:
    study = Study.objects.filter(slug__iexact=slug).first()
    if study is None:
        raise InputError(f"There is no study named {slug!r}.")
    return study


def require(study: Study, *states: str) -> None:
    if study.state in states:
        return
    if study.state == DRAFT:
        raise WrongState("The study is still a draft. Seal it first.")
    if DRAFT in states:
        raise WrongState(f"The study is {study.state}, so this can no longer be changed.")
    raise WrongState("The study is still sealed." if study.state == SEALED else "The study has been unsealed.")


def lock(study: Study, *states: str) -> None:
    """Holds the study's row until the transaction ends, and brings `study` up to date.

    On SQLite the transaction itself is the lock, since each begins as a writer.
    """
    assert connection.in_atomic_block
    found = _locked_row(study.pk)
    if not found:
        raise Study.DoesNotExist("Study matching query does not exist.")
    vars(study).update(found[0])
    if states:
        require(study, *states)


@prepared
def _locked_row(study: int) -> QuerySet[Study, Any]:
    return Study.objects.select_for_update(no_key=True).filter(pk=study).values(*CHANGING)


@contextmanager
def editing(study: Study) -> Iterator[None]:
    """The transaction for every change to a draft's spec, cases or responses."""
    with transaction.atomic():
        lock(study, DRAFT)
        yield
        study.revision += 1
        study.save(update_fields=["revision"])
