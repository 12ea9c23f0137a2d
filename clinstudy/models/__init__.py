"""The tables. Rules live in plain functions elsewhere; `core.guards` makes the database hold the sealed ones."""

from clinstudy.models import access, probes, workbooks
from clinstudy.models.jobs import CenterSet, Job, Worker
from clinstudy.models.rating import Assignment, Judgment, Link, Rater, Rendering
from clinstudy.models.records import AuditEvent, Exclusion, Record
from clinstudy.models.studies import Case, Member, Response, Study

__all__ = [
    "Assignment",
    "AuditEvent",
    "Case",
    "CenterSet",
    "Exclusion",
    "Job",
    "Judgment",
    "Link",
    "Member",
    "Rater",
    "Record",
    "Rendering",
    "Response",
    "Study",
    "Worker",
    "access",
    "probes",
    "workbooks",
]
