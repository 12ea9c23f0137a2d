from django.urls import path

from clinstudy.rating import authentication, case_page, pages, save_requests

urlpatterns = [
    path("rate/<slug:slug>/save/", save_requests.save, name="rate-save"),
    path("rate/<slug:slug>/case/<int:position>/", case_page.case, name="rate-case"),
    path("rate/<slug:slug>/", pages.home, name="rate-home"),
    path("rate/<slug:slug>/cases/", pages.cases, name="rate-cases"),
    path("rate/<slug:slug>/about/", pages.about, name="rate-about"),
    path("rate/<slug:slug>/finish/", pages.finish, name="rate-finish"),
    path("rate/<slug:slug>/sign-out/", pages.sign_out, name="rate-sign-out"),
    path("r/<str:token>/", authentication.open_link, name="rate-link"),
    path("link-expired/", authentication.expired, name="rate-expired"),
]
