from django.urls import include, path

from clinstudy.console import (
    cases,
    design,
    lab,
    overview,
    raters,
    responses,
    result_cases,
    sealing,
    unsealing,
    workbooks,
)

study = [
    path("", overview.study, name="study"),
    path("delete/", overview.delete, name="study-delete"),
    path("audit/", overview.audit, name="audit"),
    path("design/", design.design, name="design"),
    path("design/spec.toml", design.download, name="spec-download"),
    path("design/<slug:name>/", design.edit, name="design-edit"),
    path("cases/", cases.cases, name="cases"),
    path("cases/add/", cases.add, name="cases-add"),
    path("cases/<int:number>/", cases.case, name="case"),
    path("responses/", responses.responses, name="generation"),
    path("review/", sealing.review_page, name="review"),
    path("preregistration.html", sealing.registration, name="preregistration"),
    path("raters/", raters.raters, name="raters"),
    path("raters/<int:number>/", raters.rater, name="rater"),
    path("raters/<int:number>/workbook/", workbooks.raters_workbook, name="workbook-download"),
    path("raters/workbooks/", workbooks.returned_workbooks, name="workbook-upload"),
    path("comments/", unsealing.comments, name="comments"),
    path("exclusions/", unsealing.exclusions_page, name="exclusions"),
    path("unseal/", unsealing.unseal_page, name="unseal"),
    path("unseal/rating/", unsealing.close_rating, name="close-rating"),
    path("results/cases/", result_cases.cases, name="result-cases"),
    path("results/traces/", result_cases.traces, name="traces"),
]
urlpatterns = [
    path("", overview.home, name="home"),
    path("new/", overview.new, name="study-new"),
    path("studies/<slug:slug>/", include(study)),
    path("lab/", lab.lab, name="lab"),
    path("lab/centers/<int:number>/", lab.centers, name="lab-centers"),
    path("lab/jobs/<int:number>/", lab.job, name="lab-job"),
    path("lab/jobs/<int:number>/<slug:name>/", lab.download, name="lab-download"),
]
