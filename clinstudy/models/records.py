"""What a study puts on record: sealed bytes, exclusions and the audit trail."""

from django.db import models

from clinstudy.models.rating import Rater
from clinstudy.models.studies import Case, Study


class Record(models.Model):
    """Exact bytes that never change: the manifest, the closing record, or a timestamp of either."""

    MANIFEST = "manifest"

    study = models.ForeignKey(Study, models.CASCADE, related_name="records")
    name = models.CharField(max_length=40)
    content = models.BinaryField()

    class Meta:
        unique_together = [("study", "name")]


class AuditEvent(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="events")
    number = models.PositiveIntegerField()
    time = models.CharField(max_length=32)  # text, because it is hashed
    actor = models.CharField(max_length=40)  # "member 1", "rater 2", "command line": never a name
    action = models.CharField(max_length=60)
    details = models.JSONField()
    hash = models.CharField(max_length=64)

    class Meta:
        unique_together = [("study", "number")]


class Exclusion(models.Model):
    """Takes one case or one rater out of the analysis, or (`lifted`) puts it back. The latest row counts."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="exclusions")
    case = models.ForeignKey(Case, models.CASCADE, null=True)
    rater = models.ForeignKey(Rater, models.CASCADE, null=True)
    reason = models.TextField()
    author = models.CharField(max_length=40)
    after_unsealing = models.BooleanField()
    lifted = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
