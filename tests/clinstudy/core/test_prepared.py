from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from clinstudy.core.prepared import LONGEST_LIST, prepared
from clinstudy.models import Assignment
from tests.clinstudy import factories as make


def chosen(rater, positions):
    found = Assignment.objects.filter(rater=rater, position__in=positions, active=True)
    return found.select_related("case__study").order_by("position")


def described(assignments):
    return [(each.pk, each.conditions, each.case.messages, each.case.study.sealed_at) for each in assignments]


@pytest.mark.parametrize("positions", [[], [2], [3, 1], [2, 2], [9], list(range(LONGEST_LIST + 1))])
def test_each_call_gives_the_rows_of_the_plain_queryset(db, positions, django_assert_max_num_queries):
    study, rows = make.sealed(), prepared(chosen)
    for rater in (make.rater(study), make.rater(study)):
        expected = described(chosen(rater.pk, positions))
        with django_assert_max_num_queries(1):
            assert described(rows(rater.pk, positions)) == expected


def test_threads_get_their_own_rows(transactional_db):
    rater, rows = make.rater(make.sealed()), prepared(chosen)

    def read(position):
        try:
            return {each.position for _ in range(50) for each in rows(rater.pk, [position])}
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [1, 2, 3, 4])) == [{1}, {2}, {3}, {4}]
