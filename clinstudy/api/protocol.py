"""How the API reads tokens and JSON, pages its lists, and words its refusals."""

from collections.abc import Iterator
from typing import IO, Any

from django.contrib.auth.models import AnonymousUser
from django.http import Http404
from rest_framework import exceptions, views
from rest_framework.authentication import BaseAuthentication
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.parsers import JSONParser
from rest_framework.request import Request
from rest_framework.response import Response

from analysis.errors import InputError
from analysis.tables import parse_json
from clinstudy.access import tokens
from clinstudy.core.middleware import status_of
from clinstudy.rating.authentication import admit
from clinstudy.rating.judgment_log import Conflict
from clinstudy.rating.listed_fields import NoSuchCase
from clinstudy.results.case_search import NotInStudy
from clinstudy.results.downloads import NoSuchFile
from clinstudy.workbooks.reader import Problems

MAX_JSON_BYTES = 10 * 2**20
NOT_FOUND = (NoSuchCase, NoSuchFile, NotInStudy)


class BearerToken(BaseAuthentication):
    """An account's token gives `request.user`. The token in a rater's link gives `request.auth`, the rater.

    Cookies are not read, so another site cannot make a browser call the API.
    """

    def authenticate(self, request: Request) -> tuple[Any, Any]:
        scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
        if scheme.lower() != "bearer":
            raise exceptions.NotAuthenticated("Send a token in the header Authorization: Bearer TOKEN.")
        if (token := token.strip()).startswith(tokens.PREFIX):
            if user := tokens.holder(token):
                return user, None
        elif rater := admit(token):
            return AnonymousUser(), rater
        raise exceptions.AuthenticationFailed("The token is unknown, expired or revoked.")

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class BoundedJSON(JSONParser):
    def parse(self, stream: IO[bytes], media_type: Any = None, parser_context: Any = None) -> Any:
        content = stream.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise InputError(f"The request is over the limit of {MAX_JSON_BYTES >> 20} MB of JSON.")
        try:
            return parse_json(content.decode("utf-8-sig"), "The request")
        except UnicodeDecodeError as error:
            raise InputError("The request is not UTF-8 text.") from error


class Pages(LimitOffsetPagination):
    default_limit, max_limit = 100, 1000


def refusal(error: Exception, context: dict[str, Any]) -> Response | None:
    """Every refusal has one line in `detail`. None leaves a fault of the server to the middleware."""
    if isinstance(error, exceptions.ValidationError):
        return Response({"detail": next(_causes(error.detail))}, 400)
    if isinstance(error, Http404):
        return Response({"detail": "There is no such thing, or it belongs to a study that you are not part of."}, 404)
    if not isinstance(error, InputError):
        return views.exception_handler(error, context)
    body: dict[str, Any] = {"detail": str(error)}
    if isinstance(error, Problems):
        body["problems"] = error.problems
    if isinstance(error, Conflict):
        keys = ("position", "kind", "item")
        body["current"] = [dict(zip(keys, key, strict=True)) | vars(now) for key, now in error.current.items()]
    return Response(body, 404 if isinstance(error, NOT_FOUND) else status_of(error))


def _causes(detail: Any, where: str = "") -> Iterator[str]:
    if isinstance(detail, str):
        yield f"{where.lstrip('.') or 'The request'}: {detail}"
        return
    for key, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        unnamed = key == "non_field_errors" or isinstance(inner, str)
        yield from _causes(inner, where if unnamed else f"{where}.{key}")
