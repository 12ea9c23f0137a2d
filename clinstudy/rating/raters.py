"""Raters and their personal links."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.tables import valid_text
from clinstudy.addresses import absolute
from clinstudy.blinding import audit
from clinstudy.models import Rater, Study
from clinstudy.rating.assignments import assign
from clinstudy.studies.states import DRAFT, SEALED, lock

MAX_RATERS = 2000


def add_raters(study: Study, people: Sequence[tuple[str, str]], actor: str, *, simulated: bool = False) -> list[Rater]:
    """Adds (name, email) pairs, all or none, and gives them their cases. The email may be empty."""
    with transaction.atomic():
        lock(study, DRAFT, SEALED)
        raters = [enrol(study, name, email, actor, simulated=simulated) for name, email in people]
    if study.state == SEALED:
        assign(study, actor)
    return raters


def enrol(study: Study, name: str, email: str, actor: str, *, simulated: bool = False) -> Rater:
    """Takes the next number, and assigns nothing. The caller holds the study's lock."""
    name, email = " ".join(valid_text(name).split()), valid_text(email).strip().lower()
    if not email and "@" in name and " " not in name:
        email = name.lower()
    _check(study, name := name or email, email)
    number = (study.raters.order_by("-number").values_list("number", flat=True).first() or 0) + 1
    if number > MAX_RATERS:
        raise InputError(f"A study has at most {MAX_RATERS:,} raters.")
    audit.record(study, actor, "rater added", rater=number, simulated=simulated)
    return study.raters.create(number=number, name=name, email=email, simulated=simulated)


def _check(study: Study, name: str, email: str) -> None:
    if not 0 < len(name) <= 200:
        raise InputError("A rater needs a name, of at most 200 characters.")
    if study.raters.filter(name__iexact=name).exists():
        raise InputError(f"The study already has a rater named {name!r}. Give them a new link, or use another name.")
    if not email:
        return
    try:
        validate_email(email)
    except ValidationError as error:
        raise InputError(f"{email[:80]!r} is not an email address.") from error
    if len(email) > 254 or study.raters.filter(email=email).exists():
        raise InputError(f"The study already has a rater with the address {email[:80]}.")
    if study.members.filter(user__email__iexact=email).exists():
        raise InputError(f"{email} could see this study's conditions, and so cannot rate in it.")


def find_rater(study: Study, wanted: str) -> Rater:
    """By name, address or number."""
    wanted = " ".join(valid_text(wanted).split())
    rater = study.raters.filter(Q(name__iexact=wanted) | Q(email=wanted.lower())).first() if wanted else None
    number = wanted.lower().removeprefix("rater ")
    if rater is None and number.isdecimal() and len(number) < 9:
        rater = study.raters.filter(number=int(number)).first()
    if rater is None:
        raise InputError(f"The study has no rater {wanted!r}.")
    return rater


def new_link(rater: Rater, actor: str) -> str:
    """Only the token's hash is kept, so a link can be shown once. Earlier links work until revoked or expired."""
    if rater.state != Rater.State.ACTIVE or rater.erased:
        raise InputError(f"{rater.pseudonym} is {'erased' if rater.erased else rater.state}, and gets no new link.")
    token = secrets.token_urlsafe(24)
    expires = timezone.now() + timedelta(days=rater.study.spec.rating.link_days)
    with transaction.atomic():
        rater.links.create(token_sha256=sha256(token), expires_at=expires)
        audit.record(rater.study, actor, "link issued", rater=rater.number)
    return absolute(f"/r/{token}/")


def revoke_links(rater: Rater, actor: str) -> None:
    with transaction.atomic():
        rater.links.update(revoked=True)
        audit.record(rater.study, actor, "links revoked", rater=rater.number)
