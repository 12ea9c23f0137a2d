import secrets

from django.db import models
from django.utils import timezone

from analysis.pseudonyms import rater_label
from clinstudy.models.studies import Case, Study


def new_salt() -> str:
    return secrets.token_hex(16)


class Rater(models.Model):
    """The number is all that hashed records hold, so the rest can be erased. Rows are never deleted after a seal."""

    class State(models.TextChoices):
        ACTIVE = "active"
        REPLACED = "replaced"
        WITHDRAWN = "withdrawn"

    study = models.ForeignKey(Study, models.CASCADE, related_name="raters")
    number = models.PositiveIntegerField()
    simulated = models.BooleanField(default=False)
    state = models.CharField(max_length=10, choices=State, default=State.ACTIVE)
    name = models.CharField(max_length=200, blank=True)
    email = models.EmailField(blank=True)
    specialty = models.CharField(max_length=200, blank=True)
    experience = models.CharField(max_length=200, blank=True)
    salt = models.CharField(max_length=32, blank=True, default=new_salt)  # for the hash of the two above
    consented_at = models.DateTimeField(null=True)
    has_workbook = models.BooleanField(default=False)  # their cases may be in progress offline, so they stay theirs
    finished_at = models.DateTimeField(null=True)  # set before the closing question, which makes ratings final
    erased = models.BooleanField(default=False)
    address_changes = models.PositiveIntegerField(default=0)

    link: "Link | None" = None  # not stored: the link by which this request came

    class Meta:
        unique_together = [("study", "number")]

    @property
    def actor(self) -> str:
        return f"rater {self.number}"

    @property
    def pseudonym(self) -> str:
        return rater_label(self.number, simulated=self.simulated)


class Link(models.Model):
    """The last three fields decide which answers it opens: see `rating.withheld_answers`."""

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="links")
    token_sha256 = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    revoked = models.BooleanField(default=False)
    mailed = models.BooleanField(default=False)  # and so never shown to an admin
    address_changes = models.PositiveIntegerField(default=0)  # the rater's, when the link was made
    last_judgment = models.BigIntegerField(default=0)  # the highest id of any judgment, when the link was made

    @property
    def number(self) -> int:
        """Its place among the rater's links."""
        return Link.objects.filter(rater=self.rater_id, pk__lte=self.pk).count()


class Assignment(models.Model):
    """One case as one rater sees it. `position` is the only name for it that the rater is ever given."""

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="assignments", db_index=False)
    case = models.ForeignKey(Case, models.CASCADE, related_name="assignments")
    position = models.PositiveIntegerField()
    conditions = models.JSONField()  # in letter order: the key to the blind
    repeat = models.BooleanField(default=False)  # a second showing, with the letters reversed
    active = models.BooleanField(default=True)  # false once the case has gone to another rater
    answered = models.PositiveSmallIntegerField(default=0)  # required items that have an answer
    done = models.BooleanField(default=False)

    class Meta:
        unique_together = [("rater", "position"), ("rater", "case", "repeat")]
        indexes = [models.Index(fields=["rater", "active", "done", "position"])]


class Judgment(models.Model):
    """One revision of one answer. Append-only: revision n was based on revision n - 1."""

    class Source(models.TextChoices):
        BROWSER = "browser"
        WORKBOOK = "workbook"
        API = "api"
        SIMULATED = "simulated"

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="judgments", db_index=False)
    kind = models.CharField(max_length=10)  # `kind`, `item` and `value` are as the type in analysis/questions says
    item = models.CharField(max_length=100, blank=True)
    revision = models.PositiveIntegerField()
    value = models.CharField(max_length=2000, blank=True)  # empty takes the answer back
    source = models.CharField(max_length=10, choices=Source)
    submitted_by = models.CharField(max_length=40)
    link = models.ForeignKey(Link, models.RESTRICT, null=True, related_name="+", db_index=False)  # it is not hashed
    upload = models.CharField(max_length=64, blank=True)  # the salted hash of the workbook it came in
    seconds = models.FloatField(null=True)  # active time
    created_at = models.DateTimeField(default=timezone.now)
    salt = models.CharField(max_length=32, blank=True)
    text = models.TextField(blank=True)

    class Meta:
        unique_together = [("assignment", "kind", "item", "revision")]
        indexes = [models.Index(fields=["kind"], condition=~models.Q(text=""), name="clinstudy_texts")]


class Rendering(models.Model):
    """A cache of responses' HTML and plain text, which may be emptied at any time."""

    name = models.CharField(max_length=80, primary_key=True)  # the renderers' version, the form, the text's hash
    signed = models.TextField()
