from allauth.account import urls as account_urls
from allauth.account.views import PasswordResetView
from django.conf import settings
from django.urls import include, path

from clinstudy.access import mail
from clinstudy.access.adapters import provider_view
from clinstudy.console import account, join_page

# Not allauth's pages for signing up or for managing addresses: accounts come by invitation, and have one address.
FROM_ALLAUTH = {
    "account_logout",
    "account_inactive",
    "account_reauthenticate",
    "account_reset_password_done",
    "account_reset_password_from_key",
    "account_reset_password_from_key_done",
}
reset_password = PasswordResetView.as_view(extra_context={"mail": mail.available})

urlpatterns = [
    path("health", account.health, name="health"),
    path("join/<token>/", join_page.join, name="join"),
    path("account/", account.account, name="account"),
    path("account/tokens/", account.new_token, name="token-new"),
    path("account/tokens/<int:number>/revoke/", account.revoke_token, name="token-revoke"),
    path("account/invitations/", account.invite_staff, name="staff-invite"),
    path("account/invitations/<int:number>/withdraw/", account.withdraw_staff_invitation, name="staff-uninvite"),
    path("accounts/login/", account.sign_in, name="account_login"),
    path("accounts/password/reset/", reset_password, name="account_reset_password"),
    path("accounts/", include([url for url in account_urls.urlpatterns if url.name in FROM_ALLAUTH])),
    path("accounts/2fa/", include("allauth.mfa.urls")),
]
if settings.OIDC_NAME:
    from allauth.socialaccount.providers.openid_connect.views import callback, login

    urlpatterns += [
        path("accounts/oidc/<provider_id>/login/", provider_view(login), name="openid_connect_login"),
        path("accounts/oidc/<provider_id>/login/callback/", provider_view(callback), name="openid_connect_callback"),
    ]
