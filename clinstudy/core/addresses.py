"""Full addresses, for links that leave the site."""

from django.conf import settings

from clinstudy.core import paths

DEFAULT_PORT = 8000


def absolute(path: str) -> str:
    """Never built from a request's Host header, which the sender chooses."""
    if settings.PUBLIC_URL:
        return settings.PUBLIC_URL + path
    served = paths.served_at()
    return (served.read_text() if served.exists() else f"http://127.0.0.1:{DEFAULT_PORT}") + path
