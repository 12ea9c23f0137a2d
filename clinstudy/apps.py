from pathlib import Path

from django.apps import AppConfig
from django.conf import settings
from django.db.models.signals import post_migrate, pre_migrate

from clinstudy.core import paths


class ClinstudyConfig(AppConfig):
    name = "clinstudy"

    def ready(self) -> None:
        # Not at the top: models can be imported only once Django has loaded this file.
        from clinstudy.core import guards
        from clinstudy.operations import stale_files

        database = settings.DATABASES["default"]
        paths.make_private(Path(database["NAME"]) if "sqlite" in database["ENGINE"] else None)
        # Rebuilding a table drops its triggers on SQLite, or trips over them.
        pre_migrate.connect(guards.lift, sender=self)
        post_migrate.connect(guards.install, sender=self)
        post_migrate.connect(stale_files.after_migrating, sender=self)
