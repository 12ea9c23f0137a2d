from django.urls import path

from clinstudy.workbooks import views

urlpatterns = [
    path("rate/<slug:slug>/workbook/", views.own_workbook, name="rate-workbook"),
    path("studies/<slug:slug>/raters/<int:number>/workbook/", views.raters_workbook, name="workbook-download"),
    path("studies/<slug:slug>/raters/workbooks/", views.returned_workbooks, name="workbook-upload"),
]
