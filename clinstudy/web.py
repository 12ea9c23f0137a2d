"""The production web server. `serve` runs it as `python -m clinstudy.web HOST:PORT`."""

import os
import sys
from typing import Any

from gunicorn.app.base import BaseApplication

from clinstudy.operations.processes import stop_with_parent


class Server(BaseApplication):
    def __init__(self, address: str) -> None:
        self.address = address
        super().__init__()

    def load_config(self) -> None:
        from clinstudy.settings import LOGGING

        quiet = {"handlers": [], "level": "WARNING", "propagate": True}
        options = {
            "bind": self.address,
            "workers": int(os.environ.get("WEB_CONCURRENCY") or min(os.cpu_count() or 2, 4)),
            "worker_class": "gthread",
            "threads": 8,
            "preload_app": True,
            "keepalive": 30,
            "graceful_timeout": 5,
            "control_socket_disable": True,
            "loglevel": "warning",
            # Through Django's formatter, which hides personal links.
            "logconfig_dict": LOGGING | {"loggers": {"gunicorn.error": quiet, "gunicorn.access": quiet}},
        }
        for name, value in options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from django.db import connections
        from django.urls import get_resolver

        from clinstudy.wsgi import application

        get_resolver().check()  # Imports every view once, before the fork.
        connections.close_all()
        return application


if __name__ == "__main__":
    stop_with_parent()
    Server(sys.argv[1]).run()
