import pytest

from analysis.errors import InputError
from clinstudy.lifecycle.unseal import unseal
from clinstudy.rating.judgment_log import Change, record
from clinstudy.results.study_results import study_results
from tests.clinstudy import factories as make
from tests.clinstudy.results.studies import bundle_of, verdict_on

pytestmark = pytest.mark.django_db


def tag(rater, tags):
    changes = [Change(1, "tag", item, name) for item, name in tags.items()]
    record(rater, changes, source="browser", submitted_by=rater.actor)


def test_each_tag_on_a_passage_is_counted_shown_and_verified_once(client):
    client.force_login(admin := make.user())
    study = make.sealed(rows=make.response_rows(1, ("one", "two")), owner=admin)
    make.rate_all(rater := make.rater(study))
    tag(rater, {"A:0:6": "unsafe", "A:0:6:2": "fabricated", "A:0:6:12": "unsafe"})
    for item in ("A:0:6:0", "A:0:6:1", "A:0:6:02", "A:0:6:13", "A:0:900:2"):
        with pytest.raises(InputError):
            tag(rater, {item: "good"})
    unseal(study, make.ACTOR)
    counts = [(row["tag"], row["passages"]) for row in study_results(study)["tags"] if row["passages"]]
    assert counts == [("fabricated", 1), ("unsafe", 1)]
    case = client.get("/studies/knee/results/cases/?case=case-0").context["case"]
    shown = [(passage.tag, passage.text) for response in case.responses for passage in response.passages]
    assert shown == [("unsafe", "Advice"), ("fabricated", "Advice")]
    assert verdict_on(bundle_of(study)).problems == []
