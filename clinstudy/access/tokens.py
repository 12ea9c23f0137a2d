"""API tokens. One acts as its account, until it is revoked."""

import secrets

from django.contrib.auth.models import User
from django.utils import timezone

from analysis.errors import InputError
from analysis.tables import valid_text
from clinstudy.access.accounts import token_hash
from clinstudy.models.access import ApiToken

PREFIX = "clinstudy_"  # tells it from a rater's token, and lets secret scanners find it
MAX_TOKENS = 100


def issue(user: User, name: str) -> str:
    name = valid_text(name).strip()
    if not 0 < len(name) <= 100:
        raise InputError("Name the token after what will use it, in at most 100 characters.")
    if user.api_tokens.count() >= MAX_TOKENS:
        raise InputError(f"An account has at most {MAX_TOKENS} tokens. Revoke one first.")
    token = PREFIX + secrets.token_urlsafe(32)
    user.api_tokens.create(name=name, token_sha256=token_hash(token))
    return token


def holder(token: str) -> User | None:
    tokens = ApiToken.objects.select_related("user").filter(user__is_active=True)
    found = tokens.filter(token_sha256=token_hash(token)).first()
    if found is None:
        return None
    if found.last_used != (today := timezone.now().date()):  # by the day, so that reading seldom writes
        tokens.filter(pk=found.pk).update(last_used=today)
    return found.user


def revoke_all(user: User) -> None:
    user.api_tokens.all().delete()
