"""The REST API: thin callers of the same functions as the pages."""
