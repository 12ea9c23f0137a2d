"""What must hold among a study's records. Each check yields a sentence for everything that does not."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from analysis.audit import START, event_hash
from analysis.bundle.answers import NOT_SHOWN, Standing, openings, showing_of
from analysis.bundle.archive import FINGERPRINTED
from analysis.bundle.closing import closing_record
from analysis.bundle.compare import differences
from analysis.bundle.meanings import Meanings
from analysis.bundle.records import SEAL, Records, probe_signs, target_of
from analysis.canonical import sha256
from analysis.manifest import case_entry, design_of, method_of, response_entry
from analysis.questions import erasable_kinds
from analysis.scores import IMPORTED, text_scores, trace_scores
from analysis.spec import parse_spec
from analysis.spec.pairs import sealed_pairs
from analysis.traces import Trace


def cases_and_gaps(records: Records) -> Iterator[str]:
    """Rebuilds each of the manifest's entries from the texts and the sealed scores."""
    sealed = records.sealed_cases
    if [row["key"] for row in records.cases] != [case["key"] for case in records.manifest["cases"]]:
        yield "cases.jsonl does not list the sealed cases."
        return
    wanted = [(key, condition) for key, case in sealed.items() for condition in sorted(case["responses"])]
    if [(row["case"], row["condition"]) for row in records.responses] != wanted:
        yield "responses.jsonl does not list the sealed responses."
        return
    rebuilt: dict[str, dict] = defaultdict(dict)
    for row in records.responses:
        entry = sealed[row["case"]]["responses"][row["condition"]]
        rebuilt[row["case"]][row["condition"]] = response_entry({**entry, **row}, records.manifest["predictors"])
    for case in records.cases:
        listed = sealed[case["key"]]
        only_in_manifest = {"practice": listed["practice"], "attributes": listed.get("attributes")}
        for found in differences(listed, case_entry({**case, **only_in_manifest}, rebuilt[case["key"]])):
            yield f"Case {case['key']!r}: the manifest's {found}."


def scores(records: Records, read_trace: Callable[[str], Trace]) -> Iterator[str]:
    target, signs = target_of(records.manifest), probe_signs(records.manifest)
    for (case, condition), text in records.texts.items():
        entry = records.sealed_cases[case]["responses"][condition]
        derived = text_scores(text)
        if entry["trace_sha256"]:
            derived |= trace_scores(read_trace(entry["trace_sha256"]), target, signs)
        stored = {name: score for name, score in entry["scores"].items() if name != IMPORTED}
        for found in differences(stored, dict.fromkeys(stored) | derived):
            yield f"Case {case!r}, {condition}: the sealed score {found}."


def audit_trail(records: Records) -> Iterator[str]:
    previous = START
    for number, event in enumerate(records.audit, 1):
        expected = event_hash(previous, number, event["time"], event["actor"], event["action"], event["details"])
        if (event["number"], event["hash"]) != (number, expected):
            yield f"audit.jsonl: event {number} does not follow from the one before."
        previous = event["hash"]
    head = records.manifest["audit"]
    if [START, *(event["hash"] for event in records.audit)][head["events"] :][:1] != [head["hash"]]:
        yield "audit.jsonl does not begin with the events that the manifest sealed."
    if [event["details"] for event in records.events("sealed")] != [{"fingerprint": sha256(records.manifest_bytes)}]:
        yield f"audit.jsonl does not record the sealing of this {FINGERPRINTED[SEAL]}."


def closing(records: Records) -> Iterator[str]:
    if len(unsealings := records.events("unsealed")) != 1:
        yield f"audit.jsonl records {len(unsealings)} unsealings."
        return
    raters = records.closing["raters"]
    heading = (records.closing["format"], method_of(records.closing), sha256(records.manifest_bytes))
    rebuilt = closing_record(*heading, unsealings[0], raters, records.layouts, records.judgments.sha256)
    for found in differences(records.closing, rebuilt):
        yield f"closing.json: {found}."
    added = {event["details"]["rater"]: event["details"]["simulated"] for event in records.events("rater added")}
    assigned = {event["details"]["rater"] for event in records.events("assigned")}
    listed = {rater["number"]: rater["simulated"] for rater in raters}
    if not (listed.items() <= added.items() and assigned <= listed.keys()):
        yield "closing.json does not list the raters, real and simulated, that the audit trail added."


def layouts(records: Records) -> Iterator[str]:
    design, shown = design_of(records.manifest), defaultdict(list)
    for row in records.layouts:
        shown[row["rater"]].append(row)
    batches = Counter(event["details"]["rater"] for event in records.events("assigned"))
    for rater, rows in shown.items():
        layout = design.layout(rater, only={row["case"] for row in rows})
        for row in rows:
            letters = layout[row["case"]]
            if row["conditions"] != (letters[::-1] if row["repeat"] else letters):
                yield f"Rater {rater}, case {row['case']!r}: the letters do not follow from the secret."
        place = {case: index for index, case in enumerate(layout)}
        places = [place[row["case"]] for row in rows if not row["repeat"]]
        # Cases assigned later go to the end of a rater's list, where the order starts again.
        if places and sum(first >= second for first, second in pairwise(places)) >= batches[rater]:
            yield f"Rater {rater}: the order of cases does not follow from the secret."


def pairs(records: Records) -> Iterator[str]:
    """Where a case does not have every pair, each preference must be about one that the secret drew."""
    spec, design = parse_spec(records.manifest["spec"], "The sealed spec"), design_of(records.manifest)
    if drawn := sealed_pairs(spec, design.secret, design.cases, design.practice):
        meanings = Meanings.of_study(records)
        choices = meanings.where([item.question.target == "pair" for item in meanings.items]).choices()
        judged = set(zip(choices.answers.case.texts(), choices.left.texts(), choices.right.texts(), strict=True))
        for case, left, right in sorted(judged):
            if (left, right) not in drawn[case] and (right, left) not in drawn[case]:
                yield f"Case {case!r}: {left} and {right} were compared, but that pair does not follow from the secret."


def revisions(records: Records) -> Iterator[str]:
    found = records.judgments
    for row in np.flatnonzero(showing_of(found, records.layouts) == NOT_SHOWN):
        yield f"judgments.jsonl, line {row + 1}: Rater {found.rater[row]} was never shown a case {found.position[row]}."
    order, begins = found.by_answer()
    before = np.empty_like(found.revision)
    before[order] = np.where(begins, 0, np.roll(found.revision[order], 1))
    for row in np.flatnonzero(found.revision != before + 1):
        yield f"judgments.jsonl, line {row + 1}: revision {found.revision[row]} follows revision {before[row]}."


def salted_hashes(records: Records) -> set[str]:
    texts = {value for kind in erasable_kinds() for value in records.judgments.values_of(kind)}
    return (texts | {rater["background"] for rater in records.closing["raters"]}) - {"", None}


def erasable(records: Records) -> Iterator[str]:
    opened = openings(records)
    if len(opened) < len(records.erasable):
        yield "erasable.jsonl holds an entry twice."
    # With a salt of any length, a text's first words could be moved into it, and the hash would stay the same.
    if any(len(row["salt"]) != 32 for row in records.erasable):
        yield "erasable.jsonl holds a salt that is not 32 characters long."
    for text in (opened[value] for value in sorted(opened.keys() - salted_hashes(records))):
        yield f"erasable.jsonl: no rater wrote {text!r:.80}."


def exclusions(records: Records) -> Iterator[str]:
    recorded = [
        {name: event["details"].get(name) for name in ("case", "rater", "reason")}
        | {"author": event["actor"], "lifted": event["action"] != "excluded"}
        | {"after_unsealing": event["number"] > records.closing["audit"]["events"]}
        for event in records.audit
        if event["action"] in ("excluded", "exclusion lifted")
    ]
    for found in differences(records.exclusions, recorded, "exclusions.jsonl"):
        yield f"{found} in the audit trail."
    blind = Standing(row for row in records.exclusions if not row["after_unsealing"])
    assigned = {row["rater"] for row in records.layouts}
    for rater in sorted((records.left_out & assigned) - {row["rater"] for row in blind}):
        yield f"Rater {rater} is left out for withdrawing, but was not excluded before unsealing."
