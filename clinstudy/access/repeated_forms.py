"""A form does its work once, however often a reload, a double click or the Back button sends it.

Django masks the CSRF token afresh on every page, so the same token with the same fields is the same sending. Its first
reply is kept, and given again. A reply may show a personal link, so it is encrypted with a key that is derived from the
sending: the server alone cannot read it.
"""

import base64
import hashlib
import json
import time
import zlib
from collections.abc import Callable
from functools import wraps
from typing import Any

from cryptography.fernet import Fernet
from django.contrib import messages
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect

from analysis.canonical import sha256
from clinstudy.core.states import WrongState

View = Callable[..., HttpResponseBase]
WORKING = b"working"
KEPT_SECONDS = 7 * 86_400
WORKING_SECONDS = 300  # after which a sending whose process died may be tried again
WAIT_SECONDS = 30


def once(view: View) -> View:
    """A refusal or a download is not kept, so sending that form again tries again."""

    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        # A script sends the cookie's unmasked token, which never changes and so identifies nothing.
        if request.method != "POST" or len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH:
            return view(request, **arguments)
        secret = _sending(request)
        key = f"form:{sha256(secret)}"
        cipher = Fernet(base64.urlsafe_b64encode(secret))
        if earlier := _earlier_reply(key):
            return _replay(request, **json.loads(zlib.decompress(cipher.decrypt(earlier))))
        reply = None
        try:
            response = view(request, **arguments)
            reply = _worth_keeping(response)
        finally:
            if reply:
                cache.set(key, cipher.encrypt(zlib.compress(json.dumps(reply).encode())), KEPT_SECONDS)
            else:
                cache.delete(key)
        return response

    return guarded


def _sending(request: HttpRequest) -> bytes:
    """A hash of who sent what, and where."""
    whole = hashlib.sha256(json.dumps([request.user.pk, request.get_full_path(), [*request.POST.lists()]]).encode())
    for _, uploads in request.FILES.lists():
        for upload in uploads:
            for chunk in upload.chunks():
                whole.update(chunk)
            upload.seek(0)
    return whole.digest()


def _earlier_reply(key: str) -> bytes | None:
    """None for the first sending. A second one waits for the first to end."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not cache.add(key, WORKING, WORKING_SECONDS):
        # With no entry, the first sending was refused, or the disk is full. Either way the view will say so.
        if (reply := cache.get(key)) != WORKING:
            return reply
        if time.monotonic() > deadline:
            raise WrongState("This form was already sent, and is still being worked on. Look again in a moment.")
        time.sleep(0.2)
    return None


def _worth_keeping(response: HttpResponseBase) -> dict[str, str] | None:
    if response.status_code == 302:
        return {"location": response["Location"]}
    if response.status_code == 200 and isinstance(response, HttpResponse) and "Content-Disposition" not in response:
        return {"page": response.text}
    return None


def _replay(request: HttpRequest, location: str = "", page: str = "") -> HttpResponse:
    if not location:
        return HttpResponse(page)
    messages.info(request, "That form had already been sent, so nothing was done twice.")
    return redirect(location)
