"""Keeps personal links out of the logs."""

import logging
import re

# Every address that carries a secret begins with one of these.
SECRET_PATH = re.compile(r"(/(?:r|join|accounts/password/reset/key|accounts/confirm-email)/)[^\s/'\"]+")


class HideLinks(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return SECRET_PATH.sub(r"\1[hidden]", super().format(record))
