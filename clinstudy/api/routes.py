"""Declares an operation once: its address, who may call it, and its shapes. The view and the schema follow."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpResponseBase
from django.urls import URLPattern, path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.fields import FileField
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer
from rest_framework.views import APIView

from clinstudy.access import roles
from clinstudy.api.protocol import BearerToken, BoundedJSON, Pages
from clinstudy.api.shapes import Refusal, Shape
from clinstudy.models import Member, Rater, Study

ACCOUNT, STAFF, RATER, ADMIN, MEMBER = "account", "staff", "rater", roles.ADMIN, roles.RESEARCHER
AUDIENCE = {
    ACCOUNT: "any account",
    STAFF: "staff",
    RATER: "a rater, with the token of their link",
    ADMIN: "the study's admins",
    MEMBER: "the study's admins and researchers",
}
STUDY = "studies/<slug:slug>/"
FILE, DOCUMENT = OpenApiTypes.BINARY, OpenApiTypes.OBJECT  # replies that are a download, or JSON defined elsewhere
BYTES = "application/octet-stream"
Function = Callable[..., Any]


@dataclass
class Call:
    """The caller, and the checked body or query. `member` is set under a study's address, `rater` for a rater."""

    user: Any
    actor: str = ""
    given: dict[str, Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)  # for a reply made by `with_notices`
    member: Member = field(init=False)
    rater: Rater = field(init=False)
    study: Study = field(init=False)


def _admit(request: Request, who: str, slug: str) -> Call:
    call = Call(request.user)
    if (who == RATER) != isinstance(request.auth, Rater):
        raise PermissionDenied(f"This is for {AUDIENCE[who]}.")
    if who == RATER:
        call.rater, call.study, call.actor = request.auth, request.auth.study, request.auth.actor
    elif who == STAFF:
        roles.require_staff(request.user)
    elif who != ACCOUNT:
        call.member = roles.member_of(request.user, slug, who)
        call.study, call.actor = call.member.study, call.member.actor
    return call


@dataclass(frozen=True)
class Operation:
    function: Function
    method: str
    who: str
    takes: Any = Shape  # the query of a GET, otherwise the body
    gives: Any = None  # a shape, FILE or DOCUMENT; None replies 204
    paged: bool = False
    status: int = 200

    def answer(self, request: Request, slug: str = "", **arguments: Any) -> HttpResponseBase:
        call = _admit(request, self.who, slug)  # before the body is read
        request.parsers = [MultiPartParser() if self.has_files else BoundedJSON()]
        data = request.query_params if self.method == "get" else request.data
        given = self.takes(data=data, context={"paged": self.paged})
        given.is_valid(raise_exception=True)
        call.given = given.validated_data
        result = self.function(call, **arguments)
        if self.gives is None:
            return Response(status=204)
        if self.paged:
            pages = Pages()
            return pages.get_paginated_response(self.gives(pages.paginate_queryset(result, request), many=True).data)
        if self.gives is FILE:
            result["Content-Type"] = BYTES
            return result
        reply = result if self.gives is DOCUMENT else self.gives(result).data
        return Response({**reply, "notices": call.notices} if call.notices else reply, self.status)

    @property
    def has_files(self) -> bool:
        return any(isinstance(getattr(f, "child", f), FileField) for f in self.takes._declared_fields.values())

    def handler(self, tag: str) -> Function:
        summary, _, more = (inspect.getdoc(self.function) or "").partition("\n")
        takes: Any = None if self.takes is Shape else self.takes
        media = "multipart/form-data" if self.has_files else "application/json"
        gives: BaseSerializer = self.gives(many=True) if self.paged else self.gives
        success: int | tuple[int, str] = self.status
        if self.gives is None:
            success = 204
        elif self.gives is FILE:
            success = (200, BYTES)

        @extend_schema(
            operation_id=self.function.__name__,
            tags=[tag],
            summary=summary,
            description=f"{more.strip()}\n\nFor {AUDIENCE[self.who]}.".strip(),
            parameters=[takes] if takes and self.method == "get" else None,
            request={media: takes} if takes and self.method != "get" else None,
            responses={success: gives, "default": Refusal},
        )
        def handle(view: APIView, request: Request, **arguments: Any) -> HttpResponseBase:
            return self.answer(request, **arguments)

        return handle


class Endpoint(APIView):
    authentication_classes = [BearerToken]
    pagination_class = Pages
    metadata_class = None

    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """Replies are JSON or a file, whatever the client says that it accepts."""
        return super().perform_content_negotiation(request, force=True)


class Routes:
    """One group of operations, shown under one heading of the API's documentation."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.operations: dict[str, list[Operation]] = defaultdict(list)

    def __call__(self, method: str, route: str, who: str, **shapes: Any) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self.operations[route].append(Operation(function, method.lower(), who, **shapes))
            return function

        return register

    @property
    def urls(self) -> list[URLPattern]:
        return [
            path(route, type("Endpoint", (Endpoint,), {o.method: o.handler(self.tag) for o in operations}).as_view())  # type: ignore[attr-defined]
            for route, operations in self.operations.items()
        ]
