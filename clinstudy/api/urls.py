from django.urls import path

from clinstudy.api import (
    accounts,
    documentation,
    drafts,
    lab,
    lifecycle,
    monitor,
    probes,
    raters,
    rating,
    result_cases,
    results,
    studies,
    workbooks,
)

GROUPS = (studies, drafts, lifecycle, raters, rating, workbooks, results, result_cases, accounts, lab, probes, monitor)

urlpatterns = [
    path("", documentation.browse, name="api-docs"),
    path("schema/", documentation.schema, name="api-schema"),
    *(url for group in GROUPS for url in group.route.urls),
    path("<path:rest>", documentation.unknown),
]
