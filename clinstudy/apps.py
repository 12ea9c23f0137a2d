from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class ClinstudyConfig(AppConfig):
    name = "clinstudy"

    def ready(self) -> None:
        from clinstudy.blinding import guards

        # Rebuilding a table drops its triggers on SQLite, or trips over them.
        pre_migrate.connect(guards.lift, sender=self)
        post_migrate.connect(guards.install, sender=self)
