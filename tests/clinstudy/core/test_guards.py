import pytest
from django.db import IntegrityError, connection, transaction

from clinstudy.core import guards
from clinstudy.lifecycle.exclusion import exclude
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Judgment, Response
from clinstudy.rating.judgment_log import Change, record
from tests.clinstudy import factories as make

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    study = make.sealed()
    rater = make.rater(study)
    make.rate_all(rater)
    record(rater, [Change(1, "comment", "", "A doubtful dose")], source="browser", submitted_by=rater.actor)
    exclude(study.cases.first(), "Needs the literature", make.ACTOR)
    return study


def refused(sql):
    with pytest.raises(IntegrityError, match=guards.MESSAGE), transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET CONSTRAINTS ALL IMMEDIATE" if connection.vendor == "postgresql" else "SELECT 1")
        cursor.execute(sql)


def copy_of(model, verb="INSERT", **changed):
    """Inserts the table's first row again, with some columns changed."""
    columns = [field.column for field in model._meta.fields]
    values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
    names, table = ", ".join(f'"{column}"' for column in columns), model._meta.db_table
    return f"{verb} INTO {table} ({names}) SELECT {values} FROM {table} ORDER BY id LIMIT 1"


def test_raw_sql_cannot_change_sealed_rows(study):
    for table, change in [
        ("study", "secret = 'ab'"),
        ("study", "spec_json = '{}'"),
        ("study", "state = 'draft'"),
        ("case", "dropped = 'inconvenient'"),
        ("response", "text = 'better'"),
        ("response", "scores = '{}'"),
        ("record", "name = 'other'"),
        ("auditevent", "actor = 'nobody'"),
        ("exclusion", "reason = 'other'"),
        ("rater", "number = 9"),
        ("assignment", "conditions = '[]'"),
        ("judgment", "value = 'tie'"),
        ("judgment", "text = 'Put in their mouth'"),
    ]:
        refused(f"UPDATE clinstudy_{table} SET {change}")
    for guard in guards.GUARDS:
        refused(f"DELETE FROM {guard.model._meta.db_table}")
    refused(copy_of(Response, id="id + 1000", condition="'another'"))


def test_replacing_and_truncating_are_refused_too(study):
    other = make.draft("other")
    for guard in guards.GUARDS:
        if connection.vendor == "sqlite":
            refused(copy_of(guard.model, "INSERT OR REPLACE"))
        else:
            refused(f"TRUNCATE {guard.model._meta.db_table} CASCADE")
    loose, fixed = other.cases.first(), study.cases.first()
    refused(f"UPDATE clinstudy_case SET study_id = {study.pk}, key = 'new' WHERE id = {loose.pk}")
    if connection.vendor == "sqlite":
        refused(f"UPDATE OR REPLACE clinstudy_case SET id = {fixed.pk} WHERE id = {loose.pk}")


def test_nothing_is_added_or_resealed_after_unsealing(study):
    unseal(study, make.ACTOR)
    refused(copy_of(Judgment, id="id + 1000", revision="2"))
    refused(copy_of(study.exclusions.model, id="id + 1000"))
    refused("UPDATE clinstudy_study SET state = 'sealed'")


def test_a_comment_can_be_erased(study):
    assert Judgment.objects.filter(kind="comment").update(text="", salt="") == 1


def test_guards_come_back_after_being_lifted(study):
    with guards.lifted():
        Response.objects.update(text="restored")
    refused("UPDATE clinstudy_response SET text = 'again'")
