"""Settings for accounts."""

import os

ACCESS_APPS = ["allauth", "allauth.account", "allauth.mfa", "allauth.socialaccount"]
ACCESS_MIDDLEWARE = ["clinstudy.access.limits.RateLimit", "allauth.account.middleware.AccountMiddleware"]

SECURE_REFERRER_POLICY = "strict-origin"  # no path, so no personal link, not even to this site
RATE_LIMIT = int(os.environ.get("CLINSTUDY_RATE_LIMIT") or 1000)  # a second, per address and web process
# An https address means that a proxy ends TLS in front of the server.
ALLAUTH_TRUSTED_PROXY_COUNT = int(
    os.environ.get("CLINSTUDY_PROXIES") or os.environ.get("CLINSTUDY_URL", "").startswith("https://")
)

LOGIN_URL = "/accounts/login/"
LOGIN_REDIRECT_URL = "/"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 24 * 3600

ACCOUNT_ADAPTER = "clinstudy.access.adapters.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*"]
ACCOUNT_EMAIL_VERIFICATION = "none"  # an installation need not have a mail server
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_REAUTHENTICATION_METHODS = ["password", "mfa"]
ACCOUNT_SESSION_REMEMBER = False  # hospital PCs are shared, so a session ends with the browser
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": "30/m/ip,5/5m/key"}
# allauth counts attempts in the cache, which all web processes must therefore share.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "clinstudy_cacheentry",
        "OPTIONS": {"MAX_ENTRIES": 50_000},
    }
}

MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_TOTP_ISSUER = "clinstudy"
MFA_TOTP_TOLERANCE = 1  # a code from the 30 seconds before or after also counts

SOCIALACCOUNT_ADAPTER = "clinstudy.access.adapters.ProviderAdapter"
SOCIALACCOUNT_LOGIN_ON_GET = True  # the content security policy lets no form lead to another host
OIDC_NAME = ""
if os.environ.get("CLINSTUDY_OIDC_URL"):
    OIDC_NAME = os.environ.get("CLINSTUDY_OIDC_NAME") or "your organisation"
    ACCESS_APPS.append("allauth.socialaccount.providers.openid_connect")
    _provider = {
        "provider_id": "sso",
        "name": OIDC_NAME,
        "client_id": os.environ.get("CLINSTUDY_OIDC_CLIENT_ID", ""),
        "secret": os.environ.get("CLINSTUDY_OIDC_SECRET", ""),
        "settings": {
            "server_url": os.environ["CLINSTUDY_OIDC_URL"].rstrip("/"),
            "oauth_pkce_enabled": True,
            "verified_email": os.environ.get("CLINSTUDY_OIDC_TRUST_EMAIL") == "1",
        },
    }
    SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider]}}
