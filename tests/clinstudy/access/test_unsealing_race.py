"""A judgment that races with unsealing is either counted or refused. Each side has a connection of its own."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from clinstudy.core import audit
from clinstudy.core.states import WrongState
from clinstudy.lifecycle.unseal import unseal
from clinstudy.models import Judgment, Rater, Study
from clinstudy.rating import judgment_log
from tests import servers
from tests.clinstudy import factories

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def start():
    def alone(function, *arguments):
        try:
            return function(*arguments)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as pool:
        yield lambda *call: pool.submit(alone, *call)


def judge(rater, revision=0):
    change = judgment_log.Change(1, "choice", "overall:AB", "AB"[revision % 2], base=revision)
    try:
        judgment_log.record(rater, [change], source="workbook", submitted_by=rater.actor)
    except WrongState as refusal:
        return str(refusal)
    return "saved"


def after(monkeypatch, module, name, then):
    """Runs `then` inside the caller's transaction, just before it commits."""
    original = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given, **named: (original(*given, **named), then())[0])


def pause(monkeypatch, module, name):
    reached = threading.Event()
    after(monkeypatch, module, name, lambda: (reached.set(), time.sleep(0.3)))
    return reached


@pytest.fixture
def rater():
    return factories.rater(factories.sealed())


def count_when_unsealing(monkeypatch):
    counts = []
    after(monkeypatch, audit, "record", lambda: counts.append(Judgment.objects.count()))
    return counts


def test_unsealing_waits_for_a_judgment_in_flight(rater, start, monkeypatch):
    counts, reached = count_when_unsealing(monkeypatch), pause(monkeypatch, judgment_log.Insert, "run")
    judged = start(judge, rater)
    assert reached.wait(30)
    unseal(Study.objects.get(), "member 1")
    assert (judged.result(), counts) == ("saved", [1])


def test_a_judgment_waits_for_unsealing_in_flight(rater, start, monkeypatch):
    reached = pause(monkeypatch, audit, "record")
    unsealed = start(unseal, Study.objects.get(), "member 1")
    assert reached.wait(30)
    assert (judge(rater), unsealed.result(), Judgment.objects.count()) == ("The study has been unsealed.", True, 0)


def test_busy_raters_are_each_counted_up_to_their_first_refusal(rater, start, monkeypatch):
    def keep_judging(pk):
        own, saved = Rater.objects.get(pk=pk), 0
        while judge(own, saved) == "saved":
            saved += 1
            time.sleep(0.005)
        return saved

    raters = [rater, *(factories.rater(rater.study) for _ in range(3))]
    counts = count_when_unsealing(monkeypatch)
    runs = [start(keep_judging, each.pk) for each in raters]
    try:
        servers.wait_until(lambda: Judgment.objects.count() >= 20)
    finally:
        unseal(Study.objects.get(), "member 1")
    saved = [run.result() for run in runs]
    assert saved == [Judgment.objects.filter(assignment__rater=each).count() for each in raters]
    assert counts == [sum(saved)]
