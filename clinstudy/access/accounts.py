"""Accounts, and the links that sign in to them. Nobody signs up, and there is no default password."""

import secrets
from datetime import timedelta
from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction
from django.utils import timezone

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.tables import valid_text
from clinstudy.access.members import adopt_studies, refuse_rater, withdraw_request_to_unseal
from clinstudy.core import audit
from clinstudy.core.addresses import absolute
from clinstudy.models.access import Invitation, SignInLink

LINK_HOURS = 24


def token_hash(token: str) -> str:
    return sha256(valid_text(token))


def clean_email(email: str) -> str:
    email = valid_text(email).strip().lower()
    try:
        validate_email(email)
    except ValidationError as error:
        raise InputError(f"{email[:80]!r} is not an email address.") from error
    if len(email) > 254:
        raise InputError("An email address has at most 254 characters.")
    return email


def account_of(email: str) -> User | None:
    return User.objects.filter(email__iexact=email).first() if email else None


def first_admin() -> User:
    """Whoever runs the installation. The account starts with no name, address or password.

    `is_superuser` only marks it: it opens no study that belongs to someone else.
    """
    user = User.objects.filter(is_superuser=True).order_by("id").first()
    if user is None:
        fields = {"is_staff": True, "is_superuser": True, "password": "!" + secrets.token_hex(20)}
        user, _ = User.objects.get_or_create(username="first-admin", defaults=fields)
    adopt_studies(user)
    return user


def create_account(email: str) -> User:
    with transaction.atomic():
        user = User.objects.create_user(secrets.token_hex(16))
        set_email(user, email)
    return user


def set_email(user: User, email: str) -> None:
    email = clean_email(email)
    if email == user.email:
        return
    taken = InputError(f"Another account already has the address {email}.")
    if account_of(email) not in (None, user):
        raise taken
    for member in user.memberships.select_related("study"):
        refuse_rater(member.study, email)
    try:
        with transaction.atomic():
            # The user name is never shown. It is the column that the database keeps unique.
            User.objects.filter(pk=user.pk).update(email=email, username=sha256(email))
            EmailAddress.objects.filter(user=user).delete()
            EmailAddress.objects.create(user=user, email=email, primary=True)
            # Single sign-on confirmed the old address only, so it is unlinked.
            SocialAccount.objects.filter(user=user).delete()
    except IntegrityError as error:
        raise taken from error
    user.refresh_from_db()


def set_password(user: User, password: str) -> None:
    """Unused sign-in links end with the old password, since one may lie in a terminal or a log."""
    user.set_password(password)
    user.save(update_fields=["password"])
    SignInLink.objects.filter(user=user).delete()


def staff_actor(user: Any) -> str:
    """Names whoever makes an invitation that belongs to no study."""
    return f"account {user.pk}"


def sign_in_link(user: User) -> str:
    """Stands in for the password, once. Only the command line issues these."""
    token = secrets.token_urlsafe(24)
    now = timezone.now()
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(user=user, token_sha256=token_hash(token), expires_at=now + timedelta(hours=LINK_HOURS))
    return absolute(f"/join/{token}/")


def find_link(token: str) -> SignInLink | None:
    links = SignInLink.objects.select_related("user").filter(expires_at__gt=timezone.now(), user__is_active=True)
    return links.filter(token_sha256=token_hash(token)).first()


def use_link(link: SignInLink) -> User:
    """Of two visits that race, one deletes the row and the other is refused."""
    if not SignInLink.objects.filter(pk=link.pk).delete()[0]:
        raise InputError("This link has already been used.")
    return link.user


def has_two_factor(user: User) -> bool:
    return Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists()


def remove_two_factor(user: User) -> None:
    Authenticator.objects.filter(user=user).delete()


def set_enabled(user: User, enabled: bool) -> None:
    if user.is_active == enabled:
        return
    with transaction.atomic():
        user.is_active = enabled
        user.save(update_fields=["is_active"])
        Invitation.objects.filter(study=None, invited_by=staff_actor(user)).delete()
        for member in user.memberships.filter(active=True).order_by("study"):
            action = "account enabled" if enabled else "account disabled"
            audit.record(member.study, audit.COMMAND_LINE, action, member=member.number)
            member.study.invitations.filter(invited_by=member.actor).delete()
            withdraw_request_to_unseal(member, audit.COMMAND_LINE)
