"""What holds for every request."""

import logging
from collections.abc import Callable

from django.conf import settings
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string

from analysis.errors import InputError
from clinstudy.core.files import StorageError
from clinstudy.core.states import WrongState

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
    " form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)
log = logging.getLogger(__name__)


def status_of(error: InputError) -> int:
    if isinstance(error, StorageError):
        return 503
    return 409 if isinstance(error, WrongState) else 400


def refusal(request: HttpRequest, message: str, status: int) -> HttpResponse:
    """Rendered without the request, so that it needs no database."""
    if request.path.startswith("/api/") or not request.accepts("text/html"):
        return JsonResponse({"detail": message}, status=status)
    return HttpResponse(render_to_string("refusal.html", {"message": message}), status=status)


class Safeguards:
    """Bounds the request's size, sets the content security policy, and turns known faults into plain messages."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH") or ""
        if length.isdecimal() and int(length) > settings.MAX_UPLOAD_BYTES:
            response = refusal(request, f"The upload is over the limit of {settings.MAX_UPLOAD_BYTES >> 20} MB.", 413)
        else:
            response = self.get_response(request)
        response.setdefault("Content-Security-Policy", POLICY)
        response.setdefault("Cache-Control", "no-store")  # hospital PCs are shared
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, InputError):
            return refusal(request, str(error), status_of(error))
        if isinstance(error, OperationalError | OSError):
            log.error("Could not serve %s", request.path, exc_info=error)
            return refusal(request, "The database or the disk is full or unreachable. Try again shortly.", 503)
        return None
