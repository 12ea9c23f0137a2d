"""The page behind /join/TOKEN/. Looking changes nothing, because mail scanners look too."""

import time

from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib.auth import logout
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from clinstudy.access import accounts, invitations
from clinstudy.console.account_forms import NewPasswordForm
from clinstudy.models.access import Invitation, SignInLink

LINK_USED = "sign_in_link_used"
RECOVERY_SECONDS = 15 * 60


@require_http_methods(["GET", "HEAD", "POST"])
def join(request: HttpRequest, token: str) -> HttpResponse:
    if link := accounts.find_link(token):
        return _by_link(request, link)
    if invitation := invitations.find(token):
        return _by_invitation(request, invitation)
    return render(request, "access/link_ended.html", status=404)


def came_by_link(request: HttpRequest) -> bool:
    """Someone who has forgotten their password gets a link, and may then set one without the old."""
    user, when = request.session.get(LINK_USED, (None, 0))
    return user == request.user.pk and time.time() - when < RECOVERY_SECONDS


def _by_link(request: HttpRequest, link: SignInLink) -> HttpResponse:
    if request.method != "POST":
        return render(request, "access/sign_in_link.html", {"email": link.user.email})
    user = accounts.use_link(link)
    response = _sign_in(request, user, "/")
    request.session[LINK_USED] = (user.pk, time.time())
    return response


def _by_invitation(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    account = accounts.account_of(invitation.email)
    form = None if account else NewPasswordForm(request.POST if request.method == "POST" else None)
    destination = f"/studies/{invitation.study.slug}/" if invitation.study else "/"
    if request.method == "POST" and account == request.user:
        invitations.accept(invitation, account)
        return redirect(destination)
    if form and form.is_valid():
        password = make_password(form.cleaned_data["password"])  # slow, so outside the transaction
        with transaction.atomic():
            user = invitations.accept(invitation, None)
            user.password = password
            user.save(update_fields=["password"])
        return _sign_in(request, user, destination)
    context = {
        "email": invitation.email,
        "purpose": invitations.purpose(invitation),
        "form": form,
        "theirs": account == request.user,
        "provider": settings.OIDC_NAME,
    }
    return render(request, "access/invitation.html", context)


def _sign_in(request: HttpRequest, user: User, destination: str) -> HttpResponse:
    """Goes through allauth's stages, so an account with two-factor is still asked for its code."""
    if request.user.is_authenticated:
        logout(request)
    return perform_login(request, user, redirect_url=destination)
