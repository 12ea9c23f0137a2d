from django.urls import path

from clinstudy.console import overview

urlpatterns = [
    path("", overview.home, name="home"),
    path("studies/<slug:slug>/", overview.study, name="study"),
]
