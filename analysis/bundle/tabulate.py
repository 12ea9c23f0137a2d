"""From a study's records to its results. The results page, the export and `verify` all come through here."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from analysis.bundle import meanings
from analysis.bundle.answers import Answers, Standing, current_answers, openings
from analysis.bundle.archive import trace_hashes
from analysis.bundle.judgments_table import judgments_table
from analysis.bundle.passages import probes_on_passages
from analysis.bundle.records import Records, target_of
from analysis.errors import InputError
from analysis.judgments import Judgments
from analysis.manifest import method_of
from analysis.method import HISTORY, current_method
from analysis.plan import Plan
from analysis.record import Guess, Record, Repeat, SafetyRating, Tag
from analysis.report.numbers import counted
from analysis.results import analyze, plain
from analysis.traces import Trace

Row = dict[str, Any]
MAX_REASONS = 10


class Analysis(NamedTuple):
    table: Judgments
    results: dict[str, Any]


def analyze_records(
    records: Records, read_trace: Callable[[str], Trace], names: Mapping[int, str] | None = None
) -> Analysis:
    """`read_trace` takes a trace's SHA-256."""
    table, record = tabulate(records, names)
    if record.generation and len(records.manifest["models"]) == 1 and (traces := trace_hashes(records.manifest)):
        trace = read_trace(traces[0])  # only traces hold the peak layer, and one model's all have the same
        record.generation.peak_layer = trace.peak_layer if trace.labels else None
    results = analyze(table, sealed_plan(records), record)
    results["probes_on_passages"] = plain(probes_on_passages(records, read_trace))
    results |= {"release": current_method()["release"], "sealed_method": method_of(records.manifest)}
    return Analysis(table, results)


def sealed_plan(records: Records) -> Plan:
    """Sealing spells every test out, so that no later release's defaults can choose one."""
    plan = Plan.model_validate(records.manifest["spec"]["plan"])
    if not plan.is_explicit():
        raise InputError("The manifest's plan does not spell out its tests.")
    return plan


def tabulate(records: Records, names: Mapping[int, str] | None = None) -> tuple[Judgments, Record]:
    """The judgments table, and all else that `analyze` takes. Raters go by pseudonyms unless `names` are given."""
    labels, answers = rater_labels(records, names), current_answers(records)
    first = answers[~answers.repeat]
    table = judgments_table(records, first, labels)
    record = _description(records) | _side_answers(records, first, labels)
    record |= {
        "raters": _raters(records, labels),
        "exclusions": [
            {key: row[key] for key in ("case", "reason", "author", "after_unsealing")}
            | {"rater": None if row["rater"] is None else labels[row["rater"]]}
            for row in Standing(records.exclusions)
            if row["rater"] not in records.left_out
        ],
        "repeats": list(_repeats(answers, labels)),
        "deviations": _deviations(records, labels),
    }
    return table, Record.model_validate(record)


def rater_labels(records: Records, names: Mapping[int, str] | None = None) -> dict[int, str]:
    """A name follows the number, so that raters sort alike with and without names."""
    return {
        rater["number"]: f"Rater {rater['number']}"
        + (f": {name}" if (name := (names or {}).get(rater["number"])) else "")
        + (" (simulated)" if rater["simulated"] else "")
        for rater in records.closing["raters"]
    }


def _repeats(answers: Answers, labels: Mapping[int, str]) -> Iterator[Repeat]:
    shown = answers.showings
    rater_and_case = shown.rater.astype(np.int64) * len(shown.case.values) + shown.case.codes
    twice = answers[np.isin(rater_and_case, rater_and_case[shown.repeat])[answers.showing]]

    def asked(choice: meanings.Choice) -> tuple:
        return choice.rater, choice.case, choice.question, frozenset((choice.left, choice.right))

    earlier = {asked(choice): choice.outcome for choice in meanings.choices(twice[~twice.repeat])}
    for again in meanings.choices(twice[twice.repeat]):
        if first := earlier.get(asked(again)):
            yield Repeat(again.case, labels[again.rater], first, again.outcome, again.question)


def _side_answers(records: Records, answers: Answers, labels: Mapping[int, str]) -> Row:
    meant = {condition["guess_label"]: condition["name"] for condition in records.manifest["spec"]["conditions"]}
    return {
        "safety": [
            SafetyRating(case, labels[rater], condition, value == "unsafe")
            for case, rater, condition, value in meanings.ratings(answers, "safety")
        ],
        "tags": [Tag(each.case, labels[each.rater], each.condition, each.tag) for each in meanings.passages(answers)],
        "guesses": [
            Guess(case, labels[rater], condition, meant[value])
            for case, rater, condition, value in meanings.ratings(answers, "guess")
        ],
    }


def _raters(records: Records, labels: Mapping[int, str]) -> list[Row]:
    spec, opened = records.manifest["spec"], openings(records)
    per_case = len(spec["conditions"]) * (len(spec["conditions"]) - 1) // 2 * len(spec["questions"])
    return [
        {"name": labels[rater["number"]], "simulated": rater["simulated"], "assigned": rater["cases"] * per_case}
        | json.loads(opened.get(rater["background"], "{}"))
        for rater in records.raters
    ]


def _description(records: Records) -> Row:
    manifest, spec = records.manifest, records.manifest["spec"]
    responses = [entry for case in manifest["cases"] for entry in case["responses"].values()]
    practice = sum(case["practice"] for case in manifest["cases"])
    dropped = _by_reason([case["reason"] for case in manifest["dropped"]]) + Counter({"Used for practice": practice})
    return {
        "title": spec["title"] or manifest["study"],
        "fingerprint": records.closing["manifest_sha256"],
        "sealed_at": records.events("sealed")[0]["time"],
        "unsealed_at": records.closing["unsealed_at"],
        **{name: spec[name] for name in ("registration", "ethics_reference", "instructions")},
        "questions": [{"key": question["key"], "text": question["text"]} for question in spec["questions"]],
        "shared_layout": spec["rating"]["shared_layout"],
        "conditions": [_condition(manifest, condition) for condition in spec["conditions"]],
        "generation": _generation(manifest) if any(map(_generated, responses)) else None,
        "cohort": {
            "source": ", ".join(spec["cohort"]["sources"]),
            "screened": len(manifest["cases"]) + len(manifest["dropped"]),
            "dropped": dict(dropped.most_common()),
            "sealed": len(manifest["cases"]) - practice,
        },
    }


def _by_reason(reasons: list[str]) -> Counter[str]:
    """A screened cohort's reasons name each case's own terms, so they are counted by their opening words."""
    if len(set(reasons)) <= MAX_REASONS:
        return Counter(reasons)
    return Counter(re.split(r" \(|[:,] | of case ", reason)[0].rstrip(".") for reason in reasons)


def _generated(response: Row) -> bool:
    """An imported response may have a model and a trace, from being replayed, but it has no seed."""
    return bool(response["seed"])


def _condition(manifest: Row, condition: Row) -> Row:
    responses = [case["responses"][condition["name"]] for case in manifest["cases"]]
    models = {
        entry["model"] if _generated(entry) else f"imported text, traced by {entry['model']}"
        for entry in responses
        if entry["model"]
    }
    steps = []
    if steer := condition["steer"]:
        label = steer["label"] or target_of(manifest)
        steps.append(f"steered along the {label} center at a dose of {steer['dose']:g}")
    if condition["best_of"] > 1:
        steps.append(f"the best of {condition['best_of']} responses by dominance")
    return {
        "name": condition["name"],
        "prompt": condition["role"] or "",
        "model": ", ".join(sorted(models)),
        "steering": "; ".join(steps),
    }


def _generation(manifest: Row) -> Row:
    model, hashes = manifest["spec"]["model"], manifest["models"]
    return {
        "model": ", ".join(sorted(hashes)) or model["id"],
        "revision": ", ".join(hashes[name]["model"] for name in sorted(hashes) if "model" in hashes[name]),
        **{name: model[name] for name in ("seed", "temperature", "max_tokens")},
        "token_ceiling": model["token_ceiling"] or 4 * model["max_tokens"],
        "target": target_of(manifest),
    }


def _deviations(records: Records, labels: Mapping[int, str]) -> list[str]:
    found = [
        f"{labels[rater['number']]} {'withdrew' if rater['state'] == 'withdrawn' else 'was replaced'} before unsealing."
        for rater in records.raters
        if rater["state"] != "active"
    ]
    if records.left_out:
        found.append(
            f"{counted(len(records.left_out), 'rater')} withdrew before unsealing. As the consent promised, their"
            " ratings are in no table."
        )
    if reopened := len(records.events("rating reopened")):
        found.append(f"Rating was closed and then reopened {counted(reopened, 'time')}, while still blind.")
    if lifted := sum(row["lifted"] for row in records.exclusions):
        found.append(f"Exclusions that were made and then taken back: {lifted:,}.")
    sealed = method_of(records.manifest)
    found += [
        f"The method was corrected after the study was sealed with release {sealed['release']}. {correction.reason}"
        for correction in HISTORY.since(sealed["version"], records.circumstances)
        if correction.changed
    ]
    return found
