from django.urls import path

from clinstudy.rating import entry

urlpatterns = [
    path("r/<str:token>/", entry.open_link, name="rate-link"),
    path("link-expired/", entry.expired, name="rate-expired"),
    path("rate/<slug:slug>/", entry.expired, name="rate-home"),
]
