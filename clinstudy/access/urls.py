from allauth.account import urls as account_urls
from allauth.account.views import PasswordResetView
from django.conf import settings
from django.urls import include, path

from clinstudy.access import joining, mail, views
from clinstudy.access.adapters import provider_view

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
    path("health", views.health, name="health"),
    path("join/<token>/", joining.join, name="join"),
    path("account/", views.account, name="account"),
    path("account/tokens/", views.new_token, name="token-new"),
    path("account/tokens/<int:number>/revoke/", views.revoke_token, name="token-revoke"),
    path("account/invitations/", views.invite_staff, name="staff-invite"),
    path("account/invitations/<int:number>/withdraw/", views.withdraw_staff_invitation, name="staff-uninvite"),
    path("studies/<slug:slug>/members/", views.members_page, name="members"),
    path("studies/<slug:slug>/members/<int:number>/", views.change_member, name="member-change"),
    path("studies/<slug:slug>/invitations/", views.invite_member, name="member-invite"),
    path("studies/<slug:slug>/invitations/<int:number>/withdraw/", views.withdraw_invitation, name="member-uninvite"),
    path("accounts/login/", views.sign_in, name="account_login"),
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
