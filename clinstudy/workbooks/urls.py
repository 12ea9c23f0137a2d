from django.urls import path

from clinstudy.workbooks import pages

urlpatterns = [
    path("rate/<slug:slug>/workbook/", pages.own_workbook, name="rate-workbook"),
]
