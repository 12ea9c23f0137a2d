"""Settings for accounts."""

ACCESS_APPS: list[str] = []
ACCESS_MIDDLEWARE: list[str] = []
LOGIN_URL = "/accounts/login/"
