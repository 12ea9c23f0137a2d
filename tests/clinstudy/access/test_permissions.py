"""Walks every address as every person in every state of a study, against permissions.txt."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from django.db.models import F, Value
from django.db.models.functions import Concat
from django.urls import URLResolver, get_resolver

from clinstudy.core import guards
from clinstudy.models import Assignment, Judgment, Response, Study
from tests.clinstudy.access.world import CONDITIONS, SCORE, World

ACCOUNTS = {"admin", "researcher", "other admin"}
WHO = {
    "anyone": ACCOUNTS | {"rater", "other rater", "stranger"},
    "accounts": ACCOUNTS,
    "staff": {"admin", "other admin"},
    "members": {"admin", "researcher"},
    "key": {"admin", "researcher"},
    "admin": {"admin"},
    "rater": {"rater"},
}


class Rule(NamedTuple):
    method: str
    address: str
    who: set
    states: str
    sends: dict
    status: int | None
    shows_key: bool = False


def read_table():
    for line in Path(__file__).with_name("permissions.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            *words, sends, status = re.fullmatch(r"(\S+) +(\S+) +(\w+) +(\w+) *(\{.*\})? *(\d+)?", line).groups()
            method, address, who, states = words
            states = "dscu" if states == "any" else states
            sends, status = json.loads(sends or "{}"), status and int(status)
            yield Rule(method, address, WHO[who], states, sends, status, shows_key=who == "key")


RULES = list(read_table())


def addresses(patterns, prefix=""):
    for pattern in patterns:
        route = re.sub(r"\(\?P(<\w+>)[^)]*\)", r"\1", str(pattern.pattern)).strip("^$")
        address = prefix + re.sub(r"<\w+:", "<", route)
        if isinstance(pattern, URLResolver):
            yield from addresses(pattern.url_patterns, address)
        else:
            yield address or "/", pattern.callback


def test_every_address_has_a_rule():
    found = dict(addresses(get_resolver().url_patterns))
    assert set(found) == {rule.address for rule in RULES}
    operations = {
        (method, address)
        for address, view in found.items()
        if hasattr(view, "cls")
        for method in view.cls().allowed_methods
        if method != "OPTIONS"
    }
    assert operations - {rule[:2] for rule in RULES} == set()


def unlisted():
    """A page's other method must shut out at least everyone whom its rules shut out."""
    listed = {rule[:2] for rule in RULES}
    for address in {rule.address for rule in RULES if not rule.address.startswith("api/")}:
        who = set().union(*(rule.who for rule in RULES if rule.address == address))
        yield from (
            Rule(method, address, who, "", {}, None) for method in ("GET", "POST") if (method, address) not in listed
        )


def fault(rule, person, state, response):
    status, to_sign_in = response.status_code, response.get("Location", "").startswith("/accounts/login/")
    if person not in rule.who or (rule.shows_key and (person, state) == ("researcher", "draft")):
        shut_out = status in (401, 403, 404) or to_sign_in or (status == 405 and not rule.states)
        return "should be shut out" if response.wrote or not shut_out else None
    if not rule.states:
        return "is a server error" if status >= 500 else None
    if state[0] not in rule.states:
        # A rater's page sends them back to the start. A request that names something absent is simply wrong.
        refused = (
            (409, 302, 404) if rule.address.startswith("rate/") else (409,) if rule.method == "GET" else (409, 400)
        )
        return "should be refused in this state" if response.wrote or status not in refused else None
    worked = status == rule.status if rule.status else status < 400 and not to_sign_in
    return None if worked else "should work"


def leak(world, person, state, response):
    hidden = [] if person in WHO["members"] else [*CONDITIONS]
    if state in ("sealed", "closed") or (hidden and state == "unsealed"):
        hidden += [SCORE, world.study.secret]
    return next((f"shows {text}" for text in hidden if text in response.body), None)


@pytest.mark.parametrize("state", ["draft", "sealed", "closed", "unsealed"])
def test_everyone_can_do_just_what_the_table_says(db, state):
    world, faults = World(state), []
    for rule in [*RULES, *(unlisted() if state in ("draft", "unsealed") else ())]:
        for person in world.clients:
            response = world.request(person, rule.method, rule.address, rule.sends)
            if found := fault(rule, person, state, response) or leak(world, person, state, response):
                faults.append(f"{rule.method} {rule.address} as {person}: {response.status_code}, but {found}")
    assert not faults, "\n".join(faults)


def test_while_sealed_nothing_that_members_read_depends_on_a_choice_a_score_or_the_key(db):
    world = World("sealed")

    def read():
        rules = [rule for rule in RULES if rule.method == "GET" and "studies/" in rule.address]
        bodies = {rule.address: world.request("admin", "GET", rule.address, rule.sends).body for rule in rules}
        return {address: re.sub(r'csrfmiddlewaretoken" value="\w+', "", body) for address, body in bodies.items()}

    before = read()
    with guards.lifted():
        Study.objects.update(secret="0" * 64)
        Judgment.objects.filter(kind="choice").update(value="tie")
        Assignment.objects.update(conditions=list(CONDITIONS))
        responses = Response.objects.filter(case__study=world.study)
        responses.update(scores={}, condition=Concat(Value("was "), F("condition")))
        for old, new in zip(CONDITIONS, [*CONDITIONS[1:], CONDITIONS[0]], strict=True):
            responses.filter(condition=f"was {old}").update(condition=new)
    assert [address for address, body in read().items() if body != before[address]] == []
