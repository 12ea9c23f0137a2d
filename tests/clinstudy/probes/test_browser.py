from django.db import connection
from playwright.sync_api import expect

from clinstudy.models.probes import Turn
from clinstudy.queue import runner
from tests.clinstudy.probes.test_monitor import after_each_step

MESSAGE = "<img src=x> Is a <b>fever</b> dangerous?"


def test_from_a_description_to_a_live_tracker(site, page, client, owner, model, centers, writer, monkeypatch):
    def press(name):
        with page.expect_navigation():
            page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()

    page.context.add_cookies([{"name": c.key, "value": c.value, "url": site} for c in client.cookies.values()])
    page.goto(site + "/probes/")
    form = page.get_by_role("form", name="Describe a behaviour")
    form.get_by_label("Name").fill("Feverish")
    form.get_by_label("Description").fill("Goes on about fever")
    form.get_by_label("Pairs written by").select_option("endpoint")
    form.get_by_label("Pairs to ask for").fill("40")
    press("Write the pairs")
    runner.drain("model")

    page.get_by_label("Shows the behaviour, row 1", exact=True).fill("Fever, fever and a cough.")
    page.get_by_label("Remove, row 2", exact=True).check()
    press("Save and validate")
    runner.drain("model")
    page.get_by_text("39 pairs, read at layer").wait_for()
    readers = page.locator(".validation tbody td:first-child")
    expect(readers).to_have_text(["The probe", "Length", "Bag of words", "Unnormalised direction"])
    press("Register the probe")
    press("Watch it in the monitor")
    page.get_by_label("Longest answer").fill("16")
    press("Start the chat")

    expect(page.get_by_text("For research only")).to_be_visible()
    page.get_by_label("Message").fill(MESSAGE)
    page.get_by_label("Steer along").select_option("probe.feverish")
    page.get_by_label("Dose").fill("4")
    press("Send")
    partly = []

    def watch():
        assert not connection.in_atomic_block  # A lock held while the model works would stall every rater.
        if not partly and (answers := Turn.objects.get().answers) and answers[0]["text"].strip():
            expect(page.locator("[aria-busy] .answer .shaded").first).not_to_be_empty()
            expect(page.locator("[aria-busy] .answer .trackers")).to_have_count(2)
            partly.append(answers)

    after_each_step(monkeypatch, watch)
    runner.drain("model")
    assert (len(partly), Turn.objects.get().job.error) == (1, "")

    expect(page.locator(".answer h2")).to_have_text(["Unsteered", "Steered along feverish, dose 4"])
    steered, score = page.locator(".answer").last, Turn.objects.get().answers[1]["scores"][0]
    expect(steered.locator("tr.fires td")).to_have_text(
        ["feverish Fires", f"{score['score']:.2f}", "", f"{score['threshold']:.2f}"]
    )
    expect(page.locator(".message .shaded")).to_have_text(MESSAGE)
    assert page.locator(".turn img, .turn b").count() == 0

    before, chapter = steered.locator(".shaded").inner_html(), steered.locator(".trackers p a").first
    chapter.click()
    expect(page.locator(".foot")).to_contain_text(f"Shaded by {chapter.inner_text()}")
    assert steered.locator(".shaded").inner_html() != before
