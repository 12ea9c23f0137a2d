from django.urls import path

from clinstudy.rating import case_page, entry, saving, views

urlpatterns = [
    path("rate/<slug:slug>/save/", saving.save, name="rate-save"),
    path("rate/<slug:slug>/case/<int:position>/", case_page.case, name="rate-case"),
    path("rate/<slug:slug>/", views.home, name="rate-home"),
    path("rate/<slug:slug>/cases/", views.cases, name="rate-cases"),
    path("rate/<slug:slug>/about/", views.about, name="rate-about"),
    path("rate/<slug:slug>/finish/", views.finish, name="rate-finish"),
    path("rate/<slug:slug>/withdraw/", views.withdraw, name="rate-withdraw"),
    path("rate/<slug:slug>/sign-out/", views.sign_out, name="rate-sign-out"),
    path("r/<str:token>/", entry.open_link, name="rate-link"),
    path("link-expired/", entry.expired, name="rate-expired"),
]
