"""Settings come from the environment. With nothing set, all state lives under CLINSTUDY_HOME."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url

from clinstudy.access.settings import *  # noqa: F403
from clinstudy.api.settings import *  # noqa: F403
from clinstudy.core import environment, paths

HOME = paths.home()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)

DEBUG = False
SECRET_KEY = os.environ.get("CLINSTUDY_SECRET_KEY") or paths.secret_key()

PUBLIC_URL = os.environ.get("CLINSTUDY_URL", "").rstrip("/")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *filter(None, [urlsplit(PUBLIC_URL).hostname])]
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
HTTPS = PUBLIC_URL.startswith("https://")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = HTTPS
if HTTPS:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_REDIRECT_EXEMPT = [r"^health$"]

INSTALLED_APPS = [
    "clinstudy",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    *ACCESS_APPS,  # noqa: F405
    *API_APPS,  # noqa: F405
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "clinstudy.core.static_files.CompressedStaticFiles",
    "clinstudy.core.middleware.Safeguards",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    *ACCESS_MIDDLEWARE,  # noqa: F405
]
ROOT_URLCONF = "clinstudy.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [paths.TEMPLATES],
        "OPTIONS": {
            "loaders": [
                (
                    "django.template.loaders.cached.Loader",
                    ["clinstudy.core.template_loader.Loader", "django.template.loaders.app_directories.Loader"],
                )
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # so there is no collectstatic step
USE_I18N = False
TIME_ZONE = "UTC"

database: dict[str, Any] = dict(
    environment.parsed("DATABASE_URL", dj_database_url.parse, "an address such as postgres://user:password@host/name")
    if os.environ.get("DATABASE_URL")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": str(HOME / "clinstudy.sqlite3")}
)
database["CONN_MAX_AGE"] = 600
if database["ENGINE"].endswith("sqlite3"):
    database["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
    database["TEST"] = {"NAME": str(HOME / "test.sqlite3")}  # a file, so that other processes can share it
else:
    database["CONN_HEALTH_CHECKS"] = True
    database["OPTIONS"] = {"connect_timeout": 10} | database.get("OPTIONS", {})
DATABASES = {"default": database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# CLINSTUDY_S3 holds django-storages' S3 options as JSON, such as {"bucket_name": "clinstudy"}.
STORAGES = {
    "default": {"BACKEND": "clinstudy.operations.bucket.Bucket", "OPTIONS": environment.json_object("CLINSTUDY_S3")}
    if os.environ.get("CLINSTUDY_S3")
    else {"BACKEND": "clinstudy.core.files.DurableStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEDIA_ROOT = HOME / "files"

BROKER_URL = os.environ.get("CELERY_BROKER_URL") or "filesystem://"
LEASE_SECONDS = environment.whole("CLINSTUDY_LEASE_SECONDS", 60)
BATCH_SIZE = environment.whole("CLINSTUDY_BATCH_SIZE", 0) or None  # chosen from free memory if unset
NOTES_FOLDER = Path(os.environ.get("CLINSTUDY_NOTES_FOLDER") or HOME / "notes").expanduser()
INTERNAL_AUTHORITIES = os.environ.get("CLINSTUDY_INTERNAL_AUTHORITIES", "").lower().replace(",", " ").split()
MAX_UPLOAD_BYTES = environment.whole("CLINSTUDY_MAX_UPLOAD_MB", 256) * 2**20

EMAIL_HOST = os.environ.get("EMAIL_HOST", "")  # without it, the console shows links to pass on by hand
EMAIL_PORT = environment.whole("EMAIL_PORT", 587)
EMAIL_HOST_USER = os.environ.get("EMAIL_HOST_USER", "")
EMAIL_HOST_PASSWORD = os.environ.get("EMAIL_HOST_PASSWORD", "")
EMAIL_USE_TLS = os.environ.get("EMAIL_USE_TLS", "1").lower() not in ("0", "false", "no")
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = os.environ.get("EMAIL_FROM", "clinstudy@localhost")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "clinstudy.core.logs.HideLinks", "fmt": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
