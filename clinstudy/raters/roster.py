"""Raters and their personal links."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.tables import valid_text
from clinstudy.core import audit
from clinstudy.core.addresses import absolute
from clinstudy.core.states import DRAFT, SEALED, WrongState, lock, require
from clinstudy.models import Judgment, Link, Rater, Study
from clinstudy.raters.assignments import next_number, sharing_out

MAX_RATERS = 2000
Person = tuple[str, str]  # name and address; either may be empty


def add_raters(study: Study, people: Sequence[Person], actor: str, *, simulated: bool = False) -> list[Rater]:
    """Adds the people and gives them their cases: all of that, or nothing."""
    people = checked(study, people)
    with sharing_out(study, actor, joining=len(people)):
        return enrol(study, people, actor, simulated=simulated)


def enrol(study: Study, people: Sequence[Person], actor: str, *, simulated: bool = False) -> list[Rater]:
    """Gives them the next numbers. Call it inside `sharing_out`."""
    raters = [
        Rater(study=study, number=number, name=name, email=email, simulated=simulated)
        for number, (name, email) in enumerate(checked(study, people), next_number(study))
    ]
    for rater in raters:
        audit.record(study, actor, "rater added", rater=rater.number, simulated=simulated)
    return Rater.objects.bulk_create(raters)


def checked(study: Study, people: Sequence[Person]) -> list[Person]:
    """The people as they would be stored, if all of them can be added. It changes nothing."""
    require(study, DRAFT, SEALED)
    if next_number(study) + len(people) > MAX_RATERS + 1:
        raise InputError(f"A study has at most {MAX_RATERS:,} raters.")
    return _distinct(study, people, study.raters.all())


def _distinct(study: Study, people: Sequence[Person], others: QuerySet[Rater]) -> list[Person]:
    """Two raters may have one name, if an address tells the later one apart."""
    people = [_tidied(*person) for person in people]
    taken = list(others.values_list("name", "email"))
    names, addresses = {name.casefold() for name, _ in taken}, {email for _, email in taken if email}
    members = {email.lower() for email in study.members.values_list("user__email", flat=True) if email}
    for name, email in people:
        if email in addresses:
            raise InputError(f"The study already has a rater with the address {email[:80]}.")
        if email in members:
            raise InputError(f"{email} could see this study's conditions, and so cannot rate in it.")
        if not email and name.casefold() in names:
            raise InputError(
                f"The study already has a rater named {name!r}. For another person, add an address or an initial."
            )
        names.add(name.casefold())
        if email:
            addresses.add(email)
    return people


def _tidied(name: str, email: str) -> Person:
    name, email = " ".join(valid_text(name).split()), valid_text(email).strip().lower()
    if not email and "@" in name and " " not in name:
        email = name.lower()
    if not 0 < len(name or email) <= 200:
        raise InputError("A rater needs a name, of at most 200 characters.")
    if len(email) > 254:
        raise InputError("An email address has at most 254 characters.")
    if email:
        try:
            validate_email(email)
        except ValidationError as error:
            raise InputError(f"{email[:80]!r} is not an email address.") from error
    return name or email, email


def find_rater(study: Study, wanted: str) -> Rater:
    """By name, address or number."""
    wanted = " ".join(valid_text(wanted).split())
    named = study.raters.filter(Q(name__iexact=wanted) | Q(email=wanted.lower())).order_by("number")
    found = list(named) if wanted else []
    number = wanted.lower().removeprefix("rater ")
    if not found and number.isdecimal() and len(number) < 9:
        found = list(study.raters.filter(number=int(number)))
    if not found:
        raise InputError(f"The study has no rater {wanted!r}.")
    if len(found) > 1:
        numbers = ", ".join(str(rater.number) for rater in found[:10])
        raise InputError(f"Several raters are named {wanted!r}. Give the address, or the number: {numbers}.")
    return found[0]


def correct(rater: Rater, name: str, email: str, actor: str) -> bool:
    """For the same person. Returns whether the address changed, which ends the links mailed to the old one."""
    study = rater.study
    with transaction.atomic():
        lock(study)
        rater.refresh_from_db(fields=["name", "email", "erased", "address_changes"])
        if rater.erased:
            raise WrongState(f"{rater.pseudonym} has been erased, and has no name or address to correct.")
        name, email = _tidied("" if name == rater.email else name, email)
        if (name, email) == (rater.name, rater.email):
            return False
        _distinct(study, [(name, email)], study.raters.exclude(pk=rater.pk))
        renamed, readdressed = name != rater.name, email != rater.email
        rater.name, rater.email = name, email
        if readdressed:
            rater.address_changes += 1
            rater.links.filter(mailed=True).update(revoked=True)
        rater.save(update_fields=["name", "email", "address_changes"])
        audit.record(study, actor, "rater corrected", rater=rater.number, name=renamed, address=readdressed)
    return readdressed


def require_present(rater: Rater) -> None:
    if rater.state != Rater.State.ACTIVE or rater.erased:
        raise WrongState(f"{rater.pseudonym} is {'erased' if rater.erased else rater.state}, and gets no new link.")


def issue_link(rater: Rater, actor: str) -> tuple[Link, str]:
    """The row and the web address. Only the token's hash is kept. Earlier links work until revoked or expired."""
    token = secrets.token_urlsafe(24)
    with transaction.atomic():
        lock(rater.study)
        rater.refresh_from_db(fields=["name", "email", "state", "erased", "address_changes"])
        require_present(rater)
        link = rater.links.create(
            token_sha256=sha256(token),
            expires_at=timezone.now() + timedelta(days=rater.study.spec.rating.link_days),
            address_changes=rater.address_changes,
            last_judgment=Judgment.objects.aggregate(last=Max("id", default=0))["last"],
        )
        audit.record(rater.study, actor, "link issued", rater=rater.number, link=link.number)
    return link, absolute(f"/r/{token}/")


def new_link(rater: Rater, actor: str) -> str:
    """A link to be shown to an admin."""
    return issue_link(rater, actor)[1]


def revoke_links(rater: Rater, actor: str) -> None:
    with transaction.atomic():
        rater.links.update(revoked=True)
        audit.record(rater.study, actor, "links revoked", rater=rater.number)
