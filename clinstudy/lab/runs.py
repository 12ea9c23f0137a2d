"""Who may see a lab job, and its files."""

from typing import Any

from django.core.files import File
from django.db.models import QuerySet
from django.http import Http404

from clinstudy.core import files
from clinstudy.models import Job

DOWNLOADS = {"report": "html", "archive": "zip"}


def jobs_of(user: Any) -> QuerySet[Job]:
    """Newest first. A report can quote its notes, so it is for whoever uploaded them."""
    return Job.objects.filter(kind__in=("centers", "lab"), owner=user.pk).order_by("-id")


def result_file(job: Job, name: str) -> tuple[File, str]:
    """The content, and a name to save it under."""
    if name not in DOWNLOADS or name not in job.result:
        raise Http404
    return files.stream(job.result[name][0]), f"lab-{job.params['experiment']}-{job.pk}.{DOWNLOADS[name]}"
