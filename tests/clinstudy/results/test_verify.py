import json
import subprocess
import sys
import zipfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis.canonical import sha256
from analysis.errors import InputError
from analysis.method import HISTORY
from clinstudy.lifecycle.exclusion import exclude
from tests.clinstudy.factories import ACTOR
from tests.clinstudy.results import studies
from tests.clinstudy.results.forging import edited, pack, reanalysed, reindexed, unpack
from tests.clinstudy.results.studies import verdict_on

quick = settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@cache
def _bundle():
    study = studies.unsealed()
    exclude(study.cases.get(key="case-1"), "Second thoughts", ACTOR)
    return studies.bundle_of(study)


@pytest.fixture
def members(db):
    return unpack(_bundle())


def receipts(members):
    return sha256(members["manifest.json"]), sha256(members["closing.json"])


def test_each_receipt_narrows_what_is_left_unproven(members):
    seal, closing = receipts(members)
    alone, with_seal, with_closing = (verdict_on(pack(members), *given) for given in ((), [seal], [closing]))
    assert alone.problems == with_seal.problems == with_closing.problems == []
    assert "give a receipt's --fingerprint" in alone.unproven[0]
    assert "give the closing receipt too" in with_seal.unproven[0]
    assert with_closing.unproven == alone.unproven[1:]
    assert verdict_on(pack(members), seal, "0" * 64).problems == [
        f"{'0' * 64} is the fingerprint of neither manifest.json nor closing.json."
    ]


@st.composite
def changed(draw, content):
    start = draw(st.integers(0, len(content)))
    new = content[:start] + draw(st.binary(max_size=3)) + content[start + draw(st.integers(0, 3)) :]
    return new if new != content else content + b"\n"


@pytest.mark.parametrize("fix_index", [False, True])
def test_any_change_to_any_file_fails(members, fix_index):
    trace = next(name for name in members if name.startswith("traces/"))
    names = [name for name in members if not name.startswith("traces/") or name == trace]
    # A fixed-up index is a valid one again, and results.json may be respaced: its values are tested below.
    names = [name for name in names if not fix_index or name not in ("index.json", "results.json")]

    @settings(quick, max_examples=4)
    @given(st.fixed_dictionaries({name: changed(members[name]) for name in names}))
    def each_fails(changes):
        for name, content in changes.items():
            assert not verdict_on((reindexed if fix_index else pack)(members | {name: content})).verified, name

    each_fails()


def test_an_added_removed_or_doubled_file_fails_and_is_named(members):
    trace = next(name for name in members if name.startswith("traces/"))
    for name in [name for name in members if not name.startswith("traces/")] + [trace]:
        fewer = {other: content for other, content in members.items() if other != name}
        assert f"{name} is missing." in verdict_on(pack(fewer) if name == "index.json" else reindexed(fewer)).problems
    doubled = pack([("results.json", b"{}"), *members.items()])
    assert verdict_on(doubled).problems == ["results.json is in the bundle 2 times."]
    added = members | {"../notes.txt": b""}
    assert "../notes.txt has been added." in verdict_on(pack(added)).problems
    assert verdict_on(reindexed(added)).problems == ["../notes.txt is no part of this study's records."]


def flip_a_choice(rows):
    for row in (row for row in rows if row["kind"] == "choice" and row["rater"] == 3):
        row["value"] = row["item"][-2:].replace(row["value"], "")


def scores_of(manifest):
    return manifest["cases"][0]["responses"]["plain"]["scores"]


FORGERIES = {
    "a judgment": ("judgments.jsonl", flip_a_choice, "closing.json: judgments_sha256 is"),
    "a revision": ("judgments.jsonl", lambda rows: rows[0].update(revision=2), "revision 2 follows revision 0"),
    "a score": (
        "manifest.json",
        lambda m: scores_of(m).update(dominance=9.5),
        "plain: the sealed score dominance is 9.5",
    ),
    "a gap": (
        "manifest.json",
        lambda m: m["cases"][0]["gaps"]["aligned vs plain"].update(dominance=9.5),
        "gaps.aligned vs plain.dominance is 9.5",
    ),
    "the plan": (
        "manifest.json",
        lambda m: m["spec"]["plan"]["primary"].update(alpha=0.1),
        "does not record the sealing",
    ),
    "a response": (
        "responses.jsonl",
        lambda rows: rows[0].update(text=rows[0]["text"].upper()),
        "adversarial.text_sha256",
    ),
    "a role": ("responses.jsonl", lambda rows: rows[0].update(prompt=""), "adversarial.prompt_sha256"),
    "a case": ("cases.jsonl", lambda rows: rows[0].update(rubric=["x"]), "Case 'case-0': the manifest's sha256"),
    "a layout": (
        "layouts.jsonl",
        lambda rows: rows[1]["conditions"].reverse(),
        "letters do not follow from the secret",
    ),
    "the order": ("layouts.jsonl", lambda rows: rows.insert(1, rows.pop(2)), "order of cases does not follow"),
    "a comment": ("erasable.jsonl", lambda rows: rows[0].update(text='{"specialty":"x"}'), "no rater wrote"),
    "an exclusion's timing": (
        "exclusions.jsonl",
        lambda rows: rows[1].update(after_unsealing=False),
        "[1].after_unsealing is False",
    ),
    "a dropped exclusion": ("exclusions.jsonl", lambda rows: rows.pop(0), "has 1 entries"),
    "an event": ("audit.jsonl", lambda rows: rows[1].update(actor="member 9"), "event 2 does not follow"),
    "a simulated rater": ("closing.json", lambda c: c["raters"][2].update(simulated=False), "real and simulated"),
}


@pytest.mark.parametrize("what", FORGERIES)
def test_a_forger_who_redoes_the_results_and_the_index_is_caught(members, what):
    name, change, named = FORGERIES[what]
    problems = verdict_on(reindexed(reanalysed(edited(members, name, change)))).problems
    assert any(named in problem for problem in problems), problems


def test_a_forger_who_also_redoes_the_closing_record_is_caught_by_its_receipt(members):
    forged = edited(members, "judgments.jsonl", flip_a_choice)
    forged = edited(forged, "closing.json", lambda c: c.update(judgments_sha256=sha256(forged["judgments.jsonl"])))
    bundle, (seal, closing) = reindexed(reanalysed(forged)), receipts(members)
    assert "give the closing receipt too" in verdict_on(bundle, seal).unproven[0]
    assert len(verdict_on(bundle, closing).problems) == 1


def test_words_cannot_be_hidden_in_a_salt(members):
    def shift(rows):
        row = next(row for row in rows if "Misses" in row["text"])
        row.update(salt=row["salt"] + row["text"][:8], text=row["text"][8:])

    forged = reindexed(reanalysed(edited(members, "erasable.jsonl", shift)))
    assert verdict_on(forged).problems == ["erasable.jsonl holds a salt that is not 32 characters long."]


def places(value, name=""):
    """Everything but wording."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        inner = f"{name}.{key}" if isinstance(value, dict) else name
        if not HISTORY.is_wording(inner):
            yield value, key
            if isinstance(item, dict | list):
                yield from places(item, inner)


@quick
@given(data=st.data())
def test_any_changed_or_removed_result_is_caught(members, data):
    def change(results):
        found = list(places(results))
        parent, key = found[data.draw(st.integers(0, 10**9)) % len(found)]
        if data.draw(st.booleans()):
            del parent[key]
        else:
            parent[key] = parent[key] * 1.001 + 1e-6 if type(parent[key]) is float else f"{parent[key]}!"

    assert not verdict_on(reindexed(edited(members, "results.json", change))).verified


def test_rounding_on_another_machine_is_tolerated(members):
    def round_off(results):
        for parent, key in places(results):
            if type(parent[key]) is float:
                parent[key] *= 1 + 1e-8

    assert verdict_on(reindexed(edited(members, "results.json", round_off))).problems == []


def test_the_two_verdicts_are_apart(members):
    def verdicts(bundle):
        verdict = verdict_on(bundle)
        return verdict.records_intact, verdict.results_reproduced

    assert verdicts(pack(members)) == (True, True)
    assert verdicts(reindexed(edited(members, "results.json", lambda r: r["primary"].update(p=1e-12)))) == (True, False)
    assert verdicts(reindexed(reanalysed(edited(members, "judgments.jsonl", flip_a_choice)))) == (False, True)


def test_wording_is_not_verified(members):
    def reword(results):
        results["primary"]["sentence"] = results["judgment_flow"][0]["step"] = "In other words."
        del results["plan_sentences"], results["preference"][0]["note"]

    assert verdict_on(reindexed(edited(members, "results.json", reword))).problems == []


def test_the_method_is_sealed_and_results_cannot_claim_an_older_one(members):
    method = {"version": HISTORY.version, "release": version("clinstudy")}
    assert json.loads(members["manifest.json"])["method"] == json.loads(members["closing.json"])["method"] == method
    older = edited(members, "results.json", lambda r: r.update(format_version=1))
    assert verdict_on(reindexed(older)).problems == [
        "results.json claims method 1, which is older than the study's own records."
    ]


@pytest.mark.parametrize("name", ["manifest.json", "closing.json", "results.json"])
def test_a_record_from_a_later_release_asks_for_an_upgrade(members, name):
    field = "format_version" if name == "results.json" else "format"
    later = edited(members, name, lambda record: record.update({field: record[field] + 1}))
    assert verdict_on(reindexed(later)).problems == [f"{name} was written by a newer clinstudy. Upgrade to verify it."]


@pytest.mark.parametrize(
    "content", [b"[]", b"{}", b'{"format":1,"cases":7}', b"[" * 100_000, b'{"format":1,"format":1}'], ids=range(5)
)
def test_a_malformed_record_fails_without_a_crash(members, content):
    for name in ("manifest.json", "closing.json", "results.json", "audit.jsonl"):
        assert not verdict_on(reindexed(members | {name: content})).verified


def test_a_zip_bomb_and_a_file_that_is_no_zip_are_refused():
    with pytest.raises(InputError, match="over 100 times its size"):
        verdict_on(pack({"judgments.jsonl": bytes(40 * 2**20)}, zipfile.ZIP_DEFLATED))
    with pytest.raises(InputError, match="another compression"):
        verdict_on(pack({"judgments.jsonl": b""}, zipfile.ZIP_BZIP2))
    with pytest.raises(InputError, match="not a zip file"):
        verdict_on(b"case,rater")


def test_the_command_takes_receipts_needs_no_django_and_exits_non_zero(members, tmp_path):
    def run(*arguments):
        program = "import sys; sys.modules['django'] = None; from clinstudy.cli import main; main()"
        options = {"cwd": Path(__file__).parents[3], "capture_output": True, "text": True}
        return subprocess.run([sys.executable, "-c", program, "verify", tmp_path / "b.zip", *arguments], **options)

    seal, closing = receipts(members)
    (tmp_path / "b.zip").write_bytes(pack(members))
    (tmp_path / "receipt.json").write_text(json.dumps({"receipt": "closing", "fingerprint": closing}))
    spaced = f"{seal[:32]} {seal[32:]}".upper()
    good = run("--fingerprint", spaced, "--receipt", tmp_path / "receipt.json", "--out", tmp_path / "out")
    assert (good.returncode, good.stdout.splitlines()[-1]) == (0, "The bundle verifies."), good.stderr
    assert good.stdout.splitlines()[-3:-1] == ["The records are intact.", "The results are reproduced."]
    assert "Rater 3 (simulated)" in good.stdout
    assert (tmp_path / "out" / "results.json").read_bytes() == members["results.json"]
    (tmp_path / "b.zip").write_bytes(pack(members | {"\x1b[2J\nok": b""}))
    bad = run()
    assert (bad.returncode, bad.stderr) == (1, "error: b.zip does not verify: ?[2J?ok has been added.\n")
    assert "\x1b" not in bad.stdout
