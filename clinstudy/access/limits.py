"""The limit on requests from one address."""

import time
from collections import Counter
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from clinstudy.core.middleware import refusal

WINDOW_SECONDS = 10


def client_address(request: HttpRequest) -> str:
    """Each trusted proxy appends the address that it saw. What stands before those is the sender's own claim."""
    chain = [*request.META.get("HTTP_X_FORWARDED_FOR", "").split(","), request.META.get("REMOTE_ADDR", "")]
    return chain[-1 - settings.ALLAUTH_TRUSTED_PROXY_COUNT :][0].strip() or chain[-1]


class RateLimit:
    """Counts in this process's memory, so that it adds no query to a request and a refusal needs no database."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response
        self.window = 0
        self.counts: Counter[str] = Counter()

    def __call__(self, request: HttpRequest) -> HttpResponse:
        window, elapsed = divmod(int(time.monotonic()), WINDOW_SECONDS)
        if window != self.window:
            self.window, self.counts = window, Counter()
        address = client_address(request)
        self.counts[address] += 1
        if self.counts[address] <= settings.RATE_LIMIT * WINDOW_SECONDS:
            return self.get_response(request)
        message = f"Your address sent over {settings.RATE_LIMIT:,} requests a second. Try again in a few seconds."
        response = refusal(request, message, 429)
        response["Retry-After"] = WINDOW_SECONDS - elapsed
        return response
