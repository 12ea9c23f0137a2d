from django.urls import include, path

urlpatterns = [
    path("", include("clinstudy.rating.urls")),
    path("", include("clinstudy.workbooks.urls")),
    path("", include("clinstudy.console.urls")),
    path("", include("clinstudy.results.urls")),
    path("", include("clinstudy.probes.urls")),
    path("", include("clinstudy.access.urls")),
    path("api/", include("clinstudy.api.urls")),
]
