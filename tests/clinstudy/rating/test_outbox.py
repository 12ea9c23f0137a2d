"""The outbox alone, in the rig of outbox_rig.js."""

import json
from pathlib import Path

import pytest

RIG = Path(__file__).with_name("outbox_rig.js").read_text()


@pytest.fixture
def run(site, page):
    """Runs a scenario, which makes the tab `last`. Returns how things stand once that has nothing left to send."""
    page.goto(f"{site}/static/clinstudy/rating/outbox.js")
    return lambda scenario: page.evaluate(f"""async () => {{
      {RIG}
      const {{ server, asked, openTab, until }} = await rig();
      const tooLong = new Promise((_, reject) => setTimeout(reject, 20_000, "The scenario did not end."));
      return Promise.race([tooLong, (async () => {{
        {scenario}
        await last.outbox.flush();
        return {{ stored: server.revisions, asked, shows: last.shows(), status: last.status }};
      }})()]);
    }}""")


def test_typing_is_one_revision(run):
    found = run("""const last = openTab(); for (const text of ["a", "ab", "abc"]) last.write(text, {delay: 30_000});""")
    assert found == {"stored": ["abc"], "asked": [], "shows": "abc", "status": "saved"}


def test_a_change_after_a_lost_reply_asks_nothing(run):
    found = run("""
        const last = openTab();
        server.connection = "replies are lost";
        last.write("one");
        await until(() => last.status === "offline");
        last.write("two");
        last.write("three");
        server.connection = "up";""")
    assert found == {"stored": ["one", "three"], "asked": [], "shows": "three", "status": "saved"}


def test_a_tab_may_change_what_it_showed_of_another_tabs_answer(run):
    found = run("""
        server.connection = "down";
        openTab().write("one");
        const last = openTab();
        last.write(`${last.shows()} two`);
        server.connection = "up";""")
    assert (found["stored"], found["asked"]) == (["one", "one two"], [])


@pytest.mark.parametrize(("decision", "kept"), [("saved", "one"), ("new", "two"), ("both", "one\n\ntwo")])
def test_an_answer_that_a_tab_never_showed_is_replaced_only_by_a_decision(run, decision, kept):
    found = run(f"""
        server.connection = "down";
        const [first, last] = [openTab(), openTab()];
        first.write("one");
        last.write("two");
        server.connection = "up";
        await until(() => last.status === "undecided" && first.status === "undecided");
        await openTab({{decision: "{decision}"}}).outbox.flush();
        await until(() => last.shows() === {json.dumps(kept)});  // the decision reaches the other tabs""")
    assert (found["stored"][-1], found["shows"], found["status"]) == (kept, kept, "saved")
    assert found["asked"] == [["one", "two"]] * 3


def test_a_discarded_answer_is_not_called_saved(run):
    found = run("""
        const last = openTab({decision: "discard"});
        last.write("one");
        await last.outbox.flush();
        server.connection = "refusing";
        last.write("two");""")
    assert found == {"stored": ["one"], "asked": [["Rating has closed.", "two"]], "shows": "one", "status": ""}


def test_without_storage_answers_wait_in_the_tab(run):
    found = run("""
        const last = openTab({storage: null});
        server.connection = "down";
        last.write("one");
        await until(() => last.status === "offline" && last.outbox.wouldBeLost());
        server.connection = "up";""")
    assert (found["stored"], found["status"]) == (["one"], "saved")
