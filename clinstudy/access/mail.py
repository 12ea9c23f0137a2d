"""Sending mail, where a mail server is set up."""

import logging

from django.conf import settings
from django.core.mail import send_mail

log = logging.getLogger(__name__)


def available() -> bool:
    return bool(settings.EMAIL_HOST)


def send(address: str, subject: str, body: str) -> bool:
    """False if it did not go, so that the caller can show the link to be passed on by hand."""
    try:
        return available() and bool(send_mail(" ".join(subject.split()), body, None, [address]))
    except OSError as error:
        log.error("The mail server did not take a message: %s", type(error).__name__)
        return False
