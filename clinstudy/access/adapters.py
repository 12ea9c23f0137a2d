"""Where django-allauth defers to this product's rules."""

import logging
from functools import wraps
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from clinstudy.access import accounts, invitations, mail, tokens
from clinstudy.access.decorators import View
from clinstudy.core.addresses import absolute
from clinstudy.core.middleware import refusal

log = logging.getLogger(__name__)


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, request: HttpRequest, level: int, message_template: str = "", *args: Any, **kw: Any) -> None:
        # "Signed in" needs no message: the next page makes it plain.
        if message_template != "account/messages/logged_in.txt":
            super().add_message(request, level, message_template, *args, **kw)

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        link = absolute(f"/accounts/password/reset/key/{context['uid']}-{context['key']}/")
        body = f"Choose a new password here, within a day:\n\n{link}\n\nIf you did not ask for this, do nothing.\n"
        mail.send(email, "Your clinstudy password", body)

    def set_password(self, user: User, password: str) -> None:
        """Reached only by a reset, which is how someone takes an account back. Tokens made before it end."""
        accounts.set_password(user, password)
        tokens.revoke_all(user)


def _provider_failed(request: HttpRequest, error: Exception | None) -> HttpResponse:
    if error:
        log.error("The OpenID Connect provider failed: %s", type(error).__name__)
    return refusal(request, "The provider could not sign you in, or you cancelled. Try again, or use a password.", 401)


def provider_view(view: View) -> View:
    """allauth lets a failure to reach the provider through, and it would be taken for a fault of the disk."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except OSError as error:
            return _provider_failed(request, error)

    return guarded


class ProviderAdapter(DefaultSocialAccountAdapter):
    def on_authentication_error(self, request: HttpRequest, *_: Any, exception: Any = None, **details: Any) -> None:
        raise ImmediateHttpResponse(_provider_failed(request, exception))

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        """Admits an identity seen before, or one whose confirmed address has an account or an invitation."""
        if sociallogin.state.get("process", "login") != "login":
            raise ImmediateHttpResponse(refusal(request, "The provider can be used only to sign in.", 400))
        if sociallogin.is_existing:
            return
        email = next((address.email.lower() for address in sociallogin.email_addresses if address.verified), "")
        user = accounts.account_of(email)
        if user:
            # Nobody checked the address when the account took it, so its owner now takes the account over.
            user.set_unusable_password()
            user.save(update_fields=["password"])
            tokens.revoke_all(user)
        for invitation in invitations.live().filter(email=email):
            user = invitations.accept(invitation, user)
        if user is None:
            cause = f"{email} has not been invited" if email else "The provider did not confirm your email address"
            raise ImmediateHttpResponse(refusal(request, f"{cause}. Ask a study's admin for an invitation.", 403))
        sociallogin.connect(request, user)
