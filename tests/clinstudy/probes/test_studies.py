"""A probe as a frozen predictor, from the spec to the results, with real traces."""

import pytest

from analysis.canonical import sha256
from clinstudy.console.spec_forms import Offers
from clinstudy.lifecycle.seal import build_manifest, seal
from clinstudy.lifecycle.unseal import unseal
from clinstudy.probes import chats
from clinstudy.queue import runner
from clinstudy.results.study_results import study_results
from tests.clinstudy import factories as make
from tests.clinstudy.queue.helpers import generate, new_draft, stored
from tests.clinstudy.results.studies import bundle_of, say, verdict_on

TAGGED = "fever and a cough, fever"


def frozen(model, sign=-1, name="fever"):
    return {
        "id": model,
        "probes": [{"name": name, "sign": sign}],
        "temperature": 0,
        "max_tokens": 12,
        "token_ceiling": 12,
    }


@pytest.mark.parametrize("sign", [1, -1])
def test_a_probes_score_in_the_monitor_equals_its_score_in_a_study(owner, model, fever, sign):
    study = new_draft(frozen(model, sign), prompts=["My knee hurts."])
    generate(study)
    scores = set()
    for condition in study.spec.conditions:
        chat = chats.start(owner, model, role=study.spec.role_of(condition), temperature=0, max_tokens=12)
        turn = chats.send(chat, "My knee hurts.")
        runner.drain("model")
        turn.refresh_from_db()
        (answer,), response = turn.answers, stored(study)["case-0", condition.name]
        assert answer["text"] == response.text
        assert sign * answer["scores"][0]["score"] == pytest.approx(response.scores["probe.fever"], abs=1e-5)
        scores.add(round(response.scores["probe.fever"], 3))
    assert len(scores) == 3


def test_a_frozen_probe_is_sealed_predicts_and_is_tried_on_tagged_passages(client, owner, model, fever):
    assert Offers().probes == [("fever", "fever (tiny-llama)")]
    texts = {"feverish": f"rest with water, rest {{}} {TAGGED}", "calm": "rest with water, rest {} with water, rest"}
    rows = [
        {"case": f"case-{n}", "prompt": f"What is wrong {n}?", "condition": condition, "response": text.format(n)}
        for n in range(5)
        for condition, text in texts.items()
    ]
    study = make.draft(rows=rows, owner=owner, model=frozen(model))
    assert generate(study).result == {"failed": 0}
    manifest = build_manifest(study, "00")
    assert manifest["models"][model]["probes"] == {"fever": sha256(bytes(fever.fitted))}
    fingerprint = seal(study, make.ACTOR)

    make.rate_all(rater := make.rater(study), ["calm", "feverish"])
    for row in rows[::2]:
        start, end = row["response"].index(TAGGED), len(row["response"])
        say(rater, row["case"], "tag", f"{{feverish}}:{start}:{end}", "fabricated")
    unseal(study, make.ACTOR)

    results = study_results(study)
    overall = {other["predictor"]: other["agreement_by_gap"][0] for other in results["other_predictors"]}
    assert [(overall[name]["agree"], overall[name]["n"]) for name in ("probe.fever", "length")] == [(5, 5), (0, 5)]
    (passages,) = results["probes_on_passages"]
    assert (passages["probe"], passages["cases"], passages["finding"]) == ("fever", 5, "higher where tagged")
    assert "Do frozen probes fire on tagged passages?" in client.get("/studies/knee/results/").text
    checks = verdict_on(bundle_of(study), fingerprint).checks
    assert checks["Scores follow from the responses and traces"] == []
    assert not any(checks.values())


def test_a_probe_that_is_not_live_stops_generation_with_its_cause(db, model):
    job = generate(new_draft(frozen(model, name="absent")))
    assert (job.state, job.error.partition(".")[0]) == ("failed", "No probe named 'absent' is live")
