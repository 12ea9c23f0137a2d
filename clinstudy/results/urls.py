from django.urls import include, path

from clinstudy.results import receipt_pages, views

study = [
    path("results/", views.results, name="results"),
    path("results/figures/<slug:key>.svg", views.figure, name="figure"),
    path("results/files/<path:name>", views.download, name="download"),
    path("results/manifest.json", views.manifest, name="manifest"),
    path("results/export/", views.export, name="export"),
    path("results/export/prepare/", views.prepare_export, name="prepare-export"),
    path("receipts/", receipt_pages.timestamps_page, name="timestamps"),
    path("receipts/<slug:kind>.json", receipt_pages.receipt, name="receipt"),
]
urlpatterns = [
    path("studies/<slug:slug>/", include(study)),
    path("report.css", views.stylesheet, name="report-stylesheet"),
]
