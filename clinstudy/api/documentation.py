"""The OpenAPI schema, and the page that browses it. Both are public: they describe the API, not a study."""

from functools import cache
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.generators import SchemaGenerator

from clinstudy.api.protocol import BearerToken


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = BearerToken
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        about = "A token from your account page or, for a rater, the part of the personal link after /r/."
        return {"type": "http", "scheme": "bearer", "description": about}


@cache
def openapi() -> dict[str, Any]:
    return SchemaGenerator().get_schema(public=True)


@require_safe
def schema(request: HttpRequest) -> JsonResponse:
    return JsonResponse(openapi())


@require_safe
def browse(request: HttpRequest) -> HttpResponse:
    return render(request, "api/browse.html")


@csrf_exempt
def unknown(request: HttpRequest, rest: str) -> JsonResponse:
    """Django would redirect an address that lacks its slash, and a client would then turn its POST into a GET."""
    return JsonResponse({"detail": "The API has no such address. Most end with a slash; /api/ lists them."}, status=404)
