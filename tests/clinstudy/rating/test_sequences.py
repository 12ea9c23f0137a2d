"""Seeded random tabs, outages and keys in a real browser, against a model of what must be stored."""

import random
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from tests.clinstudy.rating.browsing import another_tab, begin, scripted
from tests.clinstudy.rating.samples import stored

ANSWERS = {"a": "A", "b": "B", "t": "tie", "0": "abstain"}
# The rater notes what was on screen at each key, and settles each conflict by keeping both, or else the new answer.
RATER = """
addEventListener("keydown", () => {
  const held = document.querySelector(".step:not([hidden]) [name=value]").ariaDisabled === "true";
  window.atLastKey = { position: Number(document.querySelector("#case").dataset.position), held };
}, true);
new MutationObserver(() => document.querySelector("dialog[open] button:last-child")?.click())
  .observe(document, { subtree: true, attributeFilter: ["open"] });
"""


class Sitting:
    """What a rater does, and what must be stored because of it."""

    def __init__(self, page, site, seed):
        self.random, self.site, self.context = random.Random(seed), site, page.context
        self.tabs, self.connection, self.faults = [], "up", []
        self.choices, self.words = defaultdict(list), defaultdict(list)
        self.context.add_init_script(RATER)
        self.context.on("weberror", lambda fault: self.faults.append(fault.error))
        self.context.route("**/save/", self.carry)
        self.rater = begin(page, cases=40)
        self.tabs.append(scripted(page))

    def carry(self, route):
        if self.connection == "up":
            return route.continue_()
        if self.connection == "replies are lost":
            route.fetch()
        return route.abort()

    def connect(self, connection):
        self.connection = connection
        self.context.set_offline(connection == "down")

    def change_connection(self, tab):
        self.connect(self.random.choice(["up", "down", "saves fail", "replies are lost"]))

    def open_tab(self, tab):
        if self.connection != "down" and len(self.tabs) < 3:
            self.tabs.append(another_tab(tab, f"{self.site}/rate/knee/case/{self.random.randint(1, 2)}/"))

    def close_tab(self, tab):
        if len(self.tabs) > 1:
            self.tabs.remove(tab)
            tab.close()

    def reload(self, tab):
        if self.connection != "down":
            tab.reload()
            scripted(tab)

    def answer(self, tab):
        key = self.random.choice(list(ANSWERS))
        tab.keyboard.press(key)
        seen = tab.evaluate("atLastKey")
        if not seen["held"]:
            self.choices[seen["position"]].append(ANSWERS[key])

    def move(self, tab):
        tab.keyboard.press(self.random.choice("pppn"))

    def comment(self, tab):
        """Every letter is also a key that answers or moves, and the connection may change in mid-word."""
        word = "".join(self.random.choices("abtnp0123", k=8))
        tab.keyboard.press("m")
        self.words[tab.evaluate("atLastKey.position")].append(word)
        tab.keyboard.press("Control+End")
        tab.keyboard.type(f" {word[:4]}")
        if self.random.random() < 0.4:
            self.change_connection(tab)
            self.wait(tab)
        tab.keyboard.type(word[4:])
        tab.keyboard.press("Escape")

    def wait(self, tab):
        tab.wait_for_timeout(self.random.choice([50, 400, 400, 1100]))

    def act(self):
        weights = {self.answer: 6, self.comment: 4, self.move: 4, self.wait: 3, self.change_connection: 2}
        weights |= {self.open_tab: 3, self.close_tab: 1, self.reload: 1}
        (action,) = self.random.choices(list(weights), list(weights.values()))
        action(self.random.choice(self.tabs))


@pytest.mark.parametrize("seed", range(3))
def test_what_is_stored_is_what_the_rater_entered(site, page, seed):
    sitting = Sitting(page, site, seed)
    sitting.answer(page)
    for _ in range(45):
        sitting.act()
    sitting.connect("saves fail")
    sitting.comment(sitting.tabs[0])  # so that every open tab has something to report on
    sitting.connect("up")
    for tab in sitting.tabs:
        expect(tab.locator("#status")).to_have_text("Saved", timeout=120_000)  # dozens of requests may be due

    choices = stored(sitting.rater)
    assert all(value in sitting.choices.get(position, []) for position, _, value in choices)
    latest = {position: value for position, _, value in choices}
    assert latest == {position: values[-1] for position, values in sitting.choices.items()}
    comments = {position: text.split() for position, _, text in stored(sitting.rater, "comment")}
    assert comments.keys() == sitting.words.keys()
    for position, words in sitting.words.items():
        assert set(words) <= set(comments[position])
        assert all(any(word.startswith(kept) for word in words) for kept in comments[position])
    assert sitting.tabs[0].evaluate("localStorage.length") == 0 and sitting.faults == []
