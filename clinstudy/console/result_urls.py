from django.urls import include, path

from clinstudy.console import receipts, results

study = [
    path("results/", results.results, name="results"),
    path("results/figures/<slug:key>.svg", results.figure, name="figure"),
    path("results/files/<path:name>", results.download, name="download"),
    path("results/manifest.json", results.manifest, name="manifest"),
    path("results/export/", results.export, name="export"),
    path("results/export/prepare/", results.prepare_export, name="prepare-export"),
    path("receipts/", receipts.timestamps_page, name="timestamps"),
    path("receipts/<slug:kind>.json", receipts.receipt, name="receipt"),
]
urlpatterns = [
    path("studies/<slug:slug>/", include(study)),
    path("report.css", results.stylesheet, name="report-stylesheet"),
]
