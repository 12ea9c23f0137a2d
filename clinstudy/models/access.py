"""Invitations, sign-in links and API tokens. Only a token's hash is kept, so each can be shown once."""

from django.conf import settings
from django.db import models

from clinstudy.models.studies import Member, Study


class Invitation(models.Model):
    """A role in a study or, with no study, the right to create studies. Accepting it deletes it."""

    token_sha256 = models.CharField(max_length=64, unique=True)
    email = models.EmailField()
    study = models.ForeignKey(Study, models.CASCADE, null=True, related_name="invitations")
    role = models.CharField(max_length=10, choices=Member.Role, blank=True)
    invited_by = models.CharField(max_length=40)  # an actor, as in the audit trail
    expires_at = models.DateTimeField()


class SignInLink(models.Model):
    token_sha256 = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    expires_at = models.DateTimeField()


class ApiToken(models.Model):
    token_sha256 = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100)
    created_at = models.DateTimeField(auto_now_add=True)
    last_used = models.DateField(null=True)


class CacheEntry(models.Model):
    """The table of Django's database cache, declared here so that a migration makes it. It counts sign-in attempts."""

    cache_key = models.CharField(max_length=255, primary_key=True)
    value = models.TextField()
    expires = models.DateTimeField(db_index=True)
