"""Signing in and the account page, with the health check."""

from typing import Any, cast

from allauth.account.adapter import get_adapter
from allauth.account.views import LoginView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from analysis.errors import InputError
from clinstudy.access import accounts, invitations, mail, tokens
from clinstudy.access.decorators import account_view, staff_view
from clinstudy.console.account_forms import CredentialsForm, InviteForm
from clinstudy.console.join_page import came_by_link
from clinstudy.console.pages import unconfirmed
from clinstudy.models import Study


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    """503, from the middleware, if the database does not answer."""
    Study.objects.exists()
    return HttpResponse("ok\n", content_type="text/plain")


sign_in = LoginView.as_view(extra_context={"provider": settings.OIDC_NAME})


def _credentials_form(request: HttpRequest, data: Any = None) -> CredentialsForm:
    user = cast(User, request.user)
    has_password = user.has_usable_password()
    ask_current = has_password and not came_by_link(request)
    return CredentialsForm(data, initial={"email": user.email}, ask_current=ask_current, has_password=has_password)


def _account_page(request: HttpRequest, **shown: Any) -> HttpResponse:
    user = cast(User, request.user)
    context = {
        "credentials": _credentials_form(request),
        "two_factor": accounts.has_two_factor(user),
        "tokens": user.api_tokens.order_by("id"),
        "invite": InviteForm(prefix="invite"),
        "invitations": invitations.live().filter(study=None),
        "mail": mail.available(),
    }
    return render(request, "access/account.html", context | shown)


@account_view
def account(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _account_page(request)
    user = cast(User, request.user)
    form = _credentials_form(request, request.POST)
    if form.is_valid() and _knows_password(user, form):
        try:
            accounts.set_email(user, form.cleaned_data["email"])
        except InputError as error:
            form.add_error("email", str(error))
    if form.errors:
        return _account_page(request, credentials=form)
    if form.cleaned_data["password"]:
        accounts.set_password(user, form.cleaned_data["password"])
        update_session_auth_hash(request, user)
    messages.success(request, f"Saved. You sign in as {user.email}.")
    return redirect("account")


def _knows_password(user: User, form: CredentialsForm) -> bool:
    """Wrong guesses count towards the same limit as on the sign-in page."""
    try:
        if "current" in form.fields and not get_adapter().reauthenticate(user, form.cleaned_data["current"]):
            form.add_error("current", "That is not your current password.")
    except ValidationError as error:
        form.add_error("current", error)
    return not form.errors


@account_view
def new_token(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("account")
    return _account_page(request, token=tokens.issue(cast(User, request.user), request.POST.get("name", "")))


@account_view
def revoke_token(request: HttpRequest, number: int) -> HttpResponse:
    token = get_object_or_404(cast(User, request.user).api_tokens, pk=number)
    if request.method == "POST":
        question, consequence = f"Revoke the token “{token.name}”?", "Any script that uses it stops working."
        if page := unconfirmed(request, question, consequence, "Revoke it", reverse("account")):
            return page
        token.delete()
        messages.success(request, "The token no longer works.")
    return redirect("account")


def send_invitation(request: HttpRequest, form: InviteForm, actor: str, study: Study | None = None) -> dict[str, Any]:
    """What the page then shows: the link, or the form with its error."""
    if form.is_valid():
        email, role = form.cleaned_data["email"], form.cleaned_data.get("role", "")
        send = "send" in request.POST
        try:
            return {"invited": invitations.invite(email, actor, study, role, send=send), "tried_mail": send}
        except InputError as error:
            form.add_error("email", str(error))
    return {"invite": form}


@staff_view
def invite_staff(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("account")
    form = InviteForm(request.POST, prefix="invite")
    return _account_page(request, **send_invitation(request, form, accounts.staff_actor(request.user)))


@staff_view
@require_POST
def withdraw_staff_invitation(request: HttpRequest, number: int) -> HttpResponse:
    invitations.withdraw(
        get_object_or_404(invitations.live(), study=None, pk=number), accounts.staff_actor(request.user)
    )
    return redirect("account")
