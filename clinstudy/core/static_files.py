"""Scripts and style sheets. With no build step to compress them, they are compressed as they are sent."""

from django.http import HttpRequest, HttpResponseBase
from django.views.decorators.gzip import gzip_page
from whitenoise.middleware import WhiteNoiseMiddleware
from whitenoise.responders import StaticFile


class CompressedStaticFiles(WhiteNoiseMiddleware):
    @staticmethod
    def serve(static_file: StaticFile, request: HttpRequest) -> HttpResponseBase:
        # Compressing marks the ETag as weak, and WhiteNoise would not recognise it when it comes back.
        if etag := request.META.get("HTTP_IF_NONE_MATCH"):
            request.META["HTTP_IF_NONE_MATCH"] = etag.removeprefix("W/")
        response = WhiteNoiseMiddleware.serve(static_file, request)
        if request.method != "GET" or response.status_code != 200:
            return response
        return gzip_page(lambda _: response)(request)
