from django.conf import settings
from django.db import models

from clinstudy.models.studies import Study


class Job(models.Model):
    """The truth about a piece of background work. A broker message only says that it is worth looking."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    OPEN = (State.QUEUED, State.RUNNING)

    kind = models.CharField(max_length=30)
    study = models.ForeignKey(Study, models.CASCADE, null=True, related_name="jobs")
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    params = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    worker = models.CharField(max_length=200, blank=True)
    lease_until = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    step = models.CharField(max_length=200, blank=True)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    result = models.JSONField(default=dict)
    error = models.TextField(blank=True)
    worker_notices = models.JSONField(default=list)  # sentences, such as the disk that the job needs
    created_at = models.DateTimeField(auto_now_add=True)
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)


class Worker(models.Model):
    name = models.CharField(max_length=200, unique=True)
    queue = models.CharField(max_length=10)
    device = models.CharField(max_length=200, blank=True)
    doing = models.CharField(max_length=200, blank=True)
    warning = models.TextField(blank=True)  # that a model runs by a slower path here, and why
    files = models.JSONField(default=list)  # the names in its folder of notes
    seen_at = models.DateTimeField()


class CenterSet(models.Model):
    """Fitted concept centers, zipped into storage so that workers on any host can fetch them."""

    name = models.CharField(max_length=100, unique=True)
    model = models.CharField(max_length=300)
    about = models.JSONField(default=dict)  # labels, layers and held-out scores
    key = models.CharField(max_length=200)
    sha256 = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True)
