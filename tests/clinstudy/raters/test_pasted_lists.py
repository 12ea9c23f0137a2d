from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from clinstudy.raters.pasted_lists import parse_people, read_list

TWO = [("Rater One", "one@example.org"), ("Rater Two", "two@example.org")]


@pytest.mark.parametrize(
    "text",
    [
        "Rater One, one@example.org\r\n\r\nRater Two, TWO@example.org\r\n",
        "Rater One <one@example.org>; Rater Two <two@example.org>;",
        'To: "Rater One" <one@example.org>, "Rater Two" <two@example.org>',
        "Rater One (one@example.org) Rater Two (two@example.org)",
        "one@example.org Rater One\ntwo@example.org\tRater Two\tSurgery",
        "1. Rater One - one@example.org.\n2) Rater\u00a0Two: mailto:two@example.org",
        "\ufeff• Rater One <one@example.org<mailto:one@example.org>>\n• Rater Two;two@example.org",
        "Rater\tOne\tone@example.org\tSurgery\nRater\tTwo\ttwo@example.org\tGP",
        "E-mail;Specialty;Last name;First name\none@example.org;Surgery;One;Rater\ntwo@example.org;;Two;Rater\n;;;",
        "Our raters\t\nName\tEmail\nRater One\tone@example.org\nRater Two\ttwo@example.org",
        "Rater One\none@example.org\nRater Two\ntwo@example.org",
        "Rater One one@example.org\nRater Two two@example.org\nONE@example.org",
        "Rater One <one@example.org> and Rater Two <two@example.org>",
        "Rater One; Orthopaedics; one@example.org\nRater Two <two@example.org>; GP",
        "Rater One\tOrtho\tone@example.org\nRater Two\tPlastic surgery\ttwo@example.org",
        "Nr.;Gutachter;Fach;Kontakt\n1;Rater One;Chirurgie;one@example.org\n2;Rater Two;HNO;two@example.org",
        "Panel member,Contact details\nRater One,one@example.org\nRater Two,two@example.org",
        "Site,Reviewer name,E-mail\nNorth,Rater One,one@example.org\nSouth,Rater Two,two@example.org",
        "Site,Clinician,Email\nNorth,Rater One,one@example.org\nSouth,Rater Two,two@example.org",
        "Our raters\nName,Email\nRater One,one@example.org\nRater Two,two@example.org",
        "Reviewers:\nRater One, one@example.org\nRater Two, two@example.org",
    ],
)
def test_the_ways_in_which_a_list_is_pasted(text):
    assert parse_people(text) == TWO


@pytest.mark.parametrize(
    ("text", "people"),
    [
        (
            "One, Rater <one@example.org>; O'Two, R <o'two@example.org>",
            [("One, Rater", "one@example.org"), ("O'Two, R", "o'two@example.org")],
        ),
        ("one@example.org, 'two@example.org'", [("", "one@example.org"), ("", "two@example.org")]),
        (
            "Rater One, MD, PhD\nRater 2; 評価者 (knee)",
            [("Rater One, MD, PhD", ""), ("Rater 2", ""), ("評価者 (knee)", "")],
        ),
        ("Rater One, one@example.org; Rater Two", [("Rater One", "one@example.org"), ("Rater Two", "")]),
        ("Eve Park; Orthopaedics", [("Eve Park", "")]),
        ("Eve Park; General Surgery", [("Eve Park", "")]),
        ("Eve Park; Hand unit\nTom Lee; Spine unit", [("Eve Park", ""), ("Tom Lee", "")]),
        ("Eve Park\tDoctor\nTom Lee\tNurse", [("Eve Park", ""), ("Tom Lee", "")]),
        ("Prüfer\tFach\nEve Park\tHNO", [("Eve Park", "")]),
        ("Clinicians\nEve Park", [("Eve Park", "")]),
        ("Eve; Tom; Anna", [("Eve", ""), ("Tom", ""), ("Anna", "")]),
        ("Eve Park\tGP\nEve Park\tGP\nEve Park\tENT", [("Eve Park", "")] * 2),
        ("Eve Park,\nTom Lee,tom@example.org", [("Eve Park", ""), ("Tom Lee", "tom@example.org")]),
    ],
)
def test_names_and_addresses_alone(text, people):
    assert parse_people(text) == people


@pytest.mark.parametrize(
    ("name", "address", "unused"),
    [
        ("raters_clinician_specialty.txt", "", ["Clinician Specialty", "Ortho", "GP"]),
        ("raters_reviewer_email.txt", "anna@example.org", ["Reviewer,Email"]),
    ],
)
def test_unfamiliar_headers_lose_no_name_and_what_is_not_used_is_listed(name, address, unused):
    text = (Path(__file__).parents[2] / "faults" / name).read_text()
    assert read_list(text) == ([("Anna Berg", address), ("Tom Lee", "")], unused)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Rater One\nRater Two two@example", "Line 2, 'Rater Two two@example': this is not a whole email address"),
        ("Rater One, Rater Two", "may be several people"),
        ("Name,Email\nOne, Rater,one@example.org", "more columns than the header"),
        ("A a@example.org B b@example.org C", "whose address is whose"),
        ("A a@example.org\nB a@example.org", "a@example.org is listed for both 'A' and 'B'"),
        (" \n,;", "at least one rater"),
        ("x" * 700_000, "too long"),
    ],
    ids=range(7),
)
def test_what_is_unclear_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_people(text)


@given(st.lists(st.sampled_from(["a@example.org", "Name", "email", "B", *'\n\t,;<>"@( \x00\r']), max_size=20))
def test_any_text_gives_people_or_a_message(parts):
    try:
        assert all(name or email for name, email in parse_people("".join(parts)))
    except InputError as error:
        assert "\n" not in str(error)
