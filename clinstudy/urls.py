from django.urls import include, path

urlpatterns = [
    path("", include("clinstudy.rating.urls")),
    path("", include("clinstudy.workbooks.urls")),
    path("", include("clinstudy.lifecycle.urls")),
    path("", include("clinstudy.console.urls")),
    path("", include("clinstudy.console.result_urls")),
    path("", include("clinstudy.console.probe_urls")),
    path("", include("clinstudy.console.account_urls")),
    path("api/", include("clinstudy.api.urls")),
]
