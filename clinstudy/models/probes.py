"""Behaviour probes, and the monitor's chats."""

from django.conf import settings
from django.db import models

from clinstudy.models.jobs import Job


class Probe(models.Model):
    """Once registered, it never changes under its name: workers cache it, and sealed studies name its hash."""

    class State(models.TextChoices):
        DRAFT = "draft"
        LIVE = "live"
        RETIRED = "retired"

    name = models.CharField(max_length=60)
    model = models.CharField(max_length=300)
    kind = models.CharField(max_length=10)  # of the text that it scores: prompt or response
    description = models.TextField(blank=True)
    origin = models.CharField(max_length=400, blank=True)  # who wrote the pairs
    pairs = models.JSONField(default=list)  # each the fields of generation.probes.pairs.Pair, in order
    edited = models.BooleanField(default=False)
    revision = models.PositiveIntegerField(default=0)  # of the pairs
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    # Empty until the present pairs have been validated.
    fingerprint = models.CharField(max_length=64, blank=True)  # of the model
    validations = models.JSONField(default=dict)  # by kind of text
    fitted = models.BinaryField(default=b"")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["name", "model"], name="one_probe_per_name_and_model"),
            # A folder and a Hugging Face id can hold the same weights.
            models.UniqueConstraint(
                fields=["name", "fingerprint"],
                condition=~models.Q(state="draft"),
                name="one_probe_per_name_and_weights",
            ),
        ]

    @property
    def validation(self) -> dict | None:
        return self.validations.get(self.kind)

    @property
    def auroc(self) -> float | None:
        return self.validation["auroc"] if self.validation else None

    @property
    def busy(self) -> bool:
        return self.job is not None and self.job.state in Job.OPEN


class Chat(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    model = models.CharField(max_length=300)
    centers = models.CharField(max_length=100, blank=True)
    role = models.TextField(blank=True)
    temperature = models.FloatField()
    max_tokens = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)


class Turn(models.Model):
    """A message and its answers. `clinstudy.probes.readings` describes the JSON."""

    chat = models.ForeignKey(Chat, models.CASCADE, related_name="turns")
    job = models.OneToOneField(Job, models.PROTECT, related_name="turn")
    message = models.TextField()
    steer = models.CharField(max_length=300, blank=True)  # "probe.NAME" or "center.LABEL"
    dose = models.FloatField(default=0)
    reading = models.JSONField(null=True)  # of the message
    answers = models.JSONField(default=list)  # the plain one, then the steered one

    @property
    def busy(self) -> bool:
        return self.job.state in Job.OPEN
