"""Workbooks that were handed out, and those that came back."""

from django.db import models

from clinstudy.models.rating import Rater


class Handout(models.Model):
    """What one exported workbook showed. With it, the file still imports after the way texts are laid out changes."""

    rater = models.ForeignKey(Rater, models.CASCADE, related_name="handouts")
    code = models.CharField(max_length=20, unique=True)
    shown = models.JSONField()  # by position, a hash of the conversation and of each response as displayed
    bases = models.JSONField()  # [position, kind, item, revision] of each answer that was filled in
    columns = models.JSONField(default=list)  # [heading, kind, item, [[label, value], ...]] of each column of answers
    form = models.JSONField(default=dict)  # in place of `columns`, for a workbook that has a row for each question
    created_at = models.DateTimeField(auto_now_add=True)


class Upload(models.Model):
    handout = models.ForeignKey(Handout, models.CASCADE, related_name="uploads")
    digest = models.CharField(max_length=64, unique=True)  # salted; the judgments that it brought carry it
    # These four are emptied when the rater is erased.
    salt = models.CharField(max_length=32, blank=True)
    key = models.CharField(max_length=200, blank=True)
    sha256 = models.CharField(max_length=64, blank=True)
    contents = models.JSONField(default=dict)  # what was read from the file
    redacted = models.PositiveIntegerField(default=0)  # comments taken out of `contents`; with any, the file is deleted
    submitted_by = models.CharField(max_length=40)
    created_at = models.DateTimeField(auto_now_add=True)
    applied_at = models.DateTimeField(null=True)
