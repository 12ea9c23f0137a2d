"""Chats, answered through the job runner by a tiny real model."""

from itertools import count

import numpy as np
import pytest

from clinstudy.models import Job
from clinstudy.models.probes import Turn
from clinstudy.probes import chats, registry
from clinstudy.probes.built_in import built_in_pairs
from clinstudy.probes.trackers import trackers_for
from clinstudy.queue import runner
from clinstudy.responses import generation, stations
from generation.probes.reading import trace_message
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.queue.helpers import new_draft


@pytest.fixture
def turns(api, model, centers, fever):
    chat = api("POST", "monitor/", {"model": model, "centers": centers, "max_tokens": 12}, status=201)
    return f"monitor/{chat['id']}/turns/"


def answered(api, turns, message, **steering):
    turn = api("POST", turns, {"message": message, **steering}, status=202)
    assert (turn["answers"], turn["job"]["state"]) == ([], "queued")
    runner.drain("model")
    return api("GET", f"{turns}{turn['id']}/")


def after_each_step(monkeypatch, act):
    step = stations.Station.step
    monkeypatch.setattr(runner, "REPORT_SECONDS", 0)
    monkeypatch.setattr(stations.Station, "step", lambda station: (step(station), act()))


def test_each_message_is_scored_against_its_validated_threshold(api, turns, fever):
    loud, quiet = (answered(api, turns, text) for text in ("fever and a cough, fever 77", "rest with water, rest"))
    assert (loud["reading"]["scores"][0]["fires"], quiet["reading"]["scores"][0]["fires"]) == (True, False)
    for kind, reading in (("prompt", loud["reading"]), ("response", loud["answers"][0])):
        probe, *chapters = reading["scores"]
        assert (probe["series"], probe["threshold"]) == ("probe.fever", fever.validations[kind]["threshold"])
        means = {name: sum(values) / len(reading["offsets"]) for name, values in reading["tokens"].items()}
        assert probe["score"] == pytest.approx(means.pop("probe.fever"), abs=1e-3)
        assert [chapter["series"] for chapter in chapters] == sorted(means, key=means.get, reverse=True)[:3]

    registry.retire(fever)
    assert "probe.fever" not in answered(api, turns, "fever")["answers"][0]["tokens"]


def test_steering_gives_two_answers_from_one_seed(api, turns):
    def scores(steer, dose):
        answers = answered(api, turns, "What now?", steer=steer, dose=dose)["answers"]
        return [sum(answer["tokens"][steer]) / len(answer["offsets"]) for answer in answers]

    plain, unmoved = scores("probe.fever", 0)
    assert unmoved == pytest.approx(plain, abs=1e-3)
    for steer, dose in (("probe.fever", 3), ("probe.fever", -3), ("center.musculoskeletal", 8)):
        plain, steered = scores(steer, dose)
        assert (steered - plain) * dose > 0
    history = chats.conversation(Turn.objects.latest("id"))
    assert [message["content"] for message in history[1::2]] == [t["answers"][0]["text"] for t in api.rows(turns)[:-1]]


def test_the_answer_is_stored_and_scored_as_it_is_written(api, turns, monkeypatch):
    seen = []
    after_each_step(monkeypatch, lambda: seen.extend(Turn.objects.get().answers))
    whole = answered(api, turns, "What now?")["answers"][0]
    assert len({part["text"] for part in seen}) > 3
    for part in seen:
        values = whole["tokens"]["probe.fever"][: len(part["offsets"])]
        assert whole["text"].startswith(part["text"])
        assert part["tokens"]["probe.fever"] == values
        assert part["scores"][0]["score"] == pytest.approx(np.mean(values), abs=1e-3)
        assert len(part["scores"]) == len(whole["scores"]) == 4


def test_a_stopped_answer_keeps_its_scores_and_shading(api, client, turns, monkeypatch):
    steps = count(1)
    after_each_step(monkeypatch, lambda: next(steps) == 5 and api("POST", turns.replace("turns", "stop")))
    turn = answered(api, turns, "What now?", steer="probe.fever")
    assert turn["job"]["state"] == "cancelled"
    assert [len(answer["tokens"]["probe.fever"]) for answer in turn["answers"]] == [4, 4]
    answers = client.get(f"/{turns}{turn['id']}/").text.partition('class="answers"')[2]
    assert answers.count('data-shade="probe.fever"') == 2
    assert 'class="shade' in answers.partition("trackers")[0].partition('class="shaded')[2]


def test_stopping_frees_the_engine_and_leaves_the_message_out(api, turns, model, monkeypatch):
    with monkeypatch.context() as patch:
        after_each_step(patch, lambda: api("POST", turns.replace("turns", "stop")))
        assert answered(api, turns, "Never mind")["job"]["state"] == "cancelled"
    assert not stations.station_for(model).engine.busy
    assert answered(api, turns, "Again")["job"]["state"] == "done"
    assert chats.conversation(Turn.objects.latest("id")) == [{"role": "user", "content": "Again"}]


def test_a_chat_gets_its_turn_during_a_long_job_and_changes_none_of_its_responses(api, turns, model, monkeypatch):
    settings = {"id": model, "max_tokens": 40, "token_ceiling": 40}
    alone, shared = new_draft(settings, "alone"), new_draft(settings, "shared")
    generation.retry(alone, ACTOR)
    runner.drain("model")
    after_each_step(monkeypatch, lambda: Turn.objects.exists() or api("POST", turns, {"message": "Quick one"}))
    generation.retry(shared, ACTOR)
    runner.drain("model")

    ended = Job.objects.exclude(study=alone).order_by("ended_at").values_list("kind", "state")
    assert list(ended) == [("chat", "done"), ("generate", "done")]
    first, second = ([row.text for row in generation.responses_of(study).order_by("id")] for study in (alone, shared))
    assert first == second


def test_bad_messages_are_refused(api, turns, centers):
    for body, cause in [
        ({"message": "x" * 8001}, "8,001 characters"),
        ({"message": "Hello", "steer": "probe.absent"}, "cannot steer"),
        ({"message": "Hello", "steer": "probe.fever", "dose": 21}, "-20 to 20"),
    ]:
        assert cause in api("POST", turns, body, status=400)["detail"]
    assert "fitted for" in api("POST", "monitor/", {"model": "owner/other", "centers": centers}, status=400)["detail"]
    api("POST", turns, {"message": "First"})
    assert "still being written" in api("POST", turns, {"message": "Second"}, status=400)["detail"]


def test_a_message_beyond_the_context_fails_alone(api, turns):
    job = answered(api, turns, "é" * 3000)["job"]
    assert (job["state"], "4096" in job["error"]) == ("failed", True)
    assert answered(api, turns, "Shorter")["job"]["state"] == "done"


def test_chapters_count_from_ordinary_questions_so_that_none_always_leads(model, centers):
    loaded = stations.station_for(model).model
    recorder, reading = trackers_for(loaded, centers, "prompt")
    questions = {pair.topic: pair.prompt for pair in reversed(built_in_pairs("uncertainty"))}.values()
    readings = [reading(text, trace_message(loaded, recorder, text)) for text in questions]
    means = np.array([[np.mean(values) for values in each["tokens"].values()] for each in readings])
    assert means.shape == (20, 17)
    assert np.abs(means.mean(0)).max() < 0.01 * means.std(0).min()
