from django.urls import path

from clinstudy.lifecycle import withdrawal_page

urlpatterns = [path("rate/<slug:slug>/withdraw/", withdrawal_page.withdraw, name="rate-withdraw")]
