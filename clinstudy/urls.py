from django.urls import include, path

urlpatterns = [
    path("", include("clinstudy.rating.urls")),
    path("", include("clinstudy.workbooks.urls")),
    path("", include("clinstudy.lifecycle.urls")),
    path("", include("clinstudy.console.urls")),
    path("api/", include("clinstudy.api.urls")),
]
