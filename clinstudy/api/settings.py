"""Settings for the REST API."""

API_APPS = ["drf_spectacular_sidecar"]  # Swagger UI's files. The libraries need no app, which would slow commands.
REST_FRAMEWORK = {
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PERMISSION_CLASSES": [],  # each operation names who may call it, in `routes`
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "clinstudy.api.protocol.refusal",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "clinstudy",
    "DESCRIPTION": "All that the console and the rating pages do. Press Authorize and paste a token to try it out.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SORT_OPERATIONS": False,
    "COMPONENT_SPLIT_PATCH": False,
    "COMPONENT_SPLIT_REQUEST": True,  # without it, an upload is described as a URL
    "POSTPROCESSING_HOOKS": [],  # leaves each list of choices beside its field
}
