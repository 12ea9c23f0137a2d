"""Settings for the REST API."""

API_APPS: list[str] = []
