import time
from urllib.parse import urlsplit

from allauth.mfa.totp.internal.auth import TOTP, format_hotp_value, generate_totp_secret, hotp_value
from django.test import Client

from clinstudy.access import accounts

PASSWORD = "stethoscope in a drawer"
NEW = {"password": "another long phrase", "again": "another long phrase"}


def account(email="admin@example.org"):
    user = accounts.create_account(email)
    user.set_password(PASSWORD)
    user.save()
    return user


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def path(link):
    return urlsplit(link).path


def signed_in(client):
    response = client.get("/account/")
    return response.wsgi_request.user if response.status_code == 200 else None


def sign_in(client, email="admin@example.org", password=PASSWORD):
    return client.post("/accounts/login/", {"login": email, "password": password})


def turn_on_two_factor(user):
    secret = generate_totp_secret()
    TOTP.activate(user, secret)
    return secret


def code(secret):
    return format_hotp_value(hotp_value(secret, int(time.time()) // 30))
