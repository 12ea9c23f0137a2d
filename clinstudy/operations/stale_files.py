"""Stored files that hold what should be gone. They are deleted after an upgrade or a restore, and before a backup."""

from typing import Any

from django.db import transaction

from clinstudy.core.stray_copies import empty_the_log
from clinstudy.models import Study
from clinstudy.rating.replaced_comments import delete_redacted_files
from clinstudy.results import stored_files


def delete_stale_files() -> None:
    delete_redacted_files()
    for study in Study.objects.filter(jobs__kind__in=stored_files.KINDS).distinct():
        stored_files.discard_stored(study, keep_edition=stored_files.edition(study))


def after_migrating(**_: Any) -> None:
    """A migration cannot delete files itself: a restore may yet be rolled back."""
    transaction.on_commit(delete_stale_files, robust=True)
    transaction.on_commit(empty_the_log, robust=True)
