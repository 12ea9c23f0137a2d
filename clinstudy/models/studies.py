from functools import lru_cache

from django.conf import settings
from django.db import models

from analysis.spec import Spec


@lru_cache(maxsize=64)
def _parse(spec_json: str) -> Spec:
    return Spec.model_validate_json(spec_json)


class Study(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        SEALED = "sealed"
        UNSEALED = "unsealed"

    slug = models.SlugField(unique=True)
    spec_json = models.TextField()
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    # Counts changes to the draft, so that sealing can hash outside its transaction and still miss none.
    revision = models.PositiveIntegerField(default=0)
    secret = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    rating_closed = models.BooleanField(default=False)
    unseal_requested_by = models.CharField(max_length=40, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    sealed_at = models.DateTimeField(null=True)
    unsealed_at = models.DateTimeField(null=True)

    @property
    def spec(self) -> Spec:
        return _parse(self.spec_json)

    @property
    def title(self) -> str:
        return self.spec.title or self.slug

    @property
    def rating_open(self) -> bool:
        return self.state == self.State.SEALED and not self.rating_closed


class Member(models.Model):
    """An admin or researcher. The row outlives removal: someone who could once see the conditions cannot rate."""

    class Role(models.TextChoices):
        ADMIN = "admin"
        RESEARCHER = "researcher"

    study = models.ForeignKey(Study, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="memberships")
    number = models.PositiveIntegerField()
    role = models.CharField(max_length=10, choices=Role)
    active = models.BooleanField(default=True)

    class Meta:
        unique_together = [("study", "user"), ("study", "number")]

    @property
    def actor(self) -> str:
        return f"member {self.number}"


class Case(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="cases")
    key = models.CharField(max_length=200)
    messages = models.JSONField()  # the conversation that raters see: no role
    rubric = models.JSONField(default=list)
    sources = models.JSONField(default=list)  # long documents, each with a title and a text
    attributes = models.JSONField(default=dict)  # such as its theme. Results are split by them; raters never see them
    stratum = models.CharField(max_length=40, blank=True)
    dropped = models.TextField(blank=True)  # the reason; empty for a kept case
    practice = models.BooleanField(default=False)
    pairs = models.JSONField(default=list)  # the pairs of conditions that the seal drew; empty where it has them all

    class Meta:
        unique_together = [("study", "key")]


class Response(models.Model):
    """One condition's answer to a case. Until it is done, the row is also the unit of work that a worker leases."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    case = models.ForeignKey(Case, models.CASCADE, related_name="responses")
    condition = models.CharField(max_length=100)
    state = models.CharField(max_length=10, choices=State, default=State.WAITING, db_index=True)
    worker = models.CharField(max_length=200, blank=True)
    lease_until = models.DateTimeField(null=True)
    attempts = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)
    imported = models.BooleanField(default=False)
    model = models.CharField(max_length=300, blank=True)
    seed = models.CharField(max_length=64, blank=True)
    capped = models.BooleanField(default=False)  # it reached the token ceiling
    scores = models.JSONField(default=dict)  # by predictor
    hashes = models.JSONField(default=dict)  # of the model, dictionaries, centers and probes behind the trace
    trace_key = models.CharField(max_length=200, blank=True)
    trace_sha256 = models.CharField(max_length=64, blank=True)
    prompt = models.TextField(blank=True)  # as rendered, with the role
    text = models.TextField(blank=True)
    origin = models.JSONField(default=dict)  # see analysis.origins
    reasoning = models.TextField(blank=True)  # a hosted model's, which no rater sees and no bundle holds

    class Meta:
        unique_together = [("case", "condition")]
