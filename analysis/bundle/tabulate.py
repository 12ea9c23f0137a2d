"""From a study's records to its results. The results page, the export and `verify` all come through here."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from analysis.bundle.answers import Standing, openings
from analysis.bundle.archive import trace_hashes
from analysis.bundle.judgments_table import judgments_table
from analysis.bundle.meanings import Choice, Meanings, Said
from analysis.bundle.passages import probes_on_passages
from analysis.bundle.ratings_table import ratings_table
from analysis.bundle.records import Records, target_of
from analysis.errors import InputError
from analysis.judgments import Judgments
from analysis.manifest import Manifest, ResponseEntry, method_of
from analysis.method import HISTORY, current_method
from analysis.number_text import counted
from analysis.origins import origins_in_words
from analysis.plan import Plan
from analysis.pseudonyms import rater_label
from analysis.questions import Item, Question
from analysis.questions.results import always_asked
from analysis.ratings import Ratings
from analysis.record import Record, Repeat
from analysis.results import analyze, plain
from analysis.spec import ShownCase, Spec, items
from analysis.traces import Trace

Row = dict[str, Any]
MAX_REASONS = 10


class Tables(NamedTuple):
    judgments: Judgments
    ratings: Ratings
    asked: list[Question]
    record: Record


class Analysis(NamedTuple):
    table: Judgments
    results: Row  # those of `analyze`, and what only a sealed study has
    ratings: Ratings


def analyze_records(
    records: Records, read_trace: Callable[[str], Trace], names: Mapping[int, str] | None = None
) -> Analysis:
    """`read_trace` takes a trace's SHA-256."""
    table, ratings, asked, record = tabulate(records, names)
    if record.generation and len(records.manifest["models"]) == 1 and (traces := trace_hashes(records.manifest)):
        trace = read_trace(traces[0])  # only traces hold the peak layer, and one model's all have the same
        record.generation.peak_layer = trace.peak_layer if trace.labels else None
    results: Row = dict(analyze(table, sealed_plan(records), record, ratings, asked))
    results["probes_on_passages"] = plain(probes_on_passages(records, read_trace))
    results |= {"release": current_method()["release"], "sealed_method": method_of(records.manifest)}
    return Analysis(table, results, ratings)


def sealed_plan(records: Records) -> Plan:
    """Sealing spells every test out, so that no later release's defaults can choose one."""
    plan = Plan.model_validate(records.manifest["spec"]["plan"])
    if not plan.is_explicit():
        raise InputError("The manifest's plan does not spell out its tests.")
    return plan


def tabulate(records: Records, names: Mapping[int, str] | None = None) -> Tables:
    """All that `analyze` takes. Raters go by pseudonyms unless `names` are given."""
    labels, meanings = rater_labels(records, names), Meanings.of_study(records)
    first = meanings.first_showings()
    record = _description(records) | {
        "raters": _raters(records, meanings.spec, labels),
        "exclusions": [
            {key: row[key] for key in ("case", "reason", "author", "after_unsealing")}
            | {"rater": None if row["rater"] is None else labels[row["rater"]]}
            for row in Standing(records.exclusions)
            if row["rater"] not in records.left_out
        ],
        "repeats": list(_repeats(meanings, labels)),
        "repeated_ratings": list(_repeated_ratings(meanings, labels)),
        "deviations": _deviations(records, labels),
    }
    judgments, ratings = judgments_table(records, first, labels), ratings_table(records, first, labels)
    return Tables(judgments, ratings, meanings.spec.asked, Record.model_validate(record))


def rater_labels(records: Records, names: Mapping[int, str] | None = None) -> dict[int, str]:
    names = names or {}
    return {
        rater["number"]: rater_label(rater["number"], names.get(rater["number"], ""), simulated=rater["simulated"])
        for rater in records.closing["raters"]
    }


def _shown_twice(meanings: Meanings) -> Meanings:
    shown = meanings.answers.showings
    rater_and_case = shown.rater.astype(np.int64) * len(shown.case.values) + shown.case.codes
    return meanings[np.isin(rater_and_case, rater_and_case[shown.repeat])[meanings.answers.showing]]


def _repeated_ratings(meanings: Meanings, labels: Mapping[int, str]) -> Iterator[Repeat]:
    """Free text and passages are not expected to be the same twice."""

    def comparable(item: Item) -> bool:
        question = item.question
        return not (question.compares or question.erasable or question.has_parts or question.closing)

    def asked(said: Said) -> tuple:
        return said.rater, said.case, said.item.question.name, said.conditions, said.item.criterion

    twice = _shown_twice(meanings).where(list(map(comparable, meanings.items)))
    earlier = {asked(said): said.words for said in twice.first_showings().said()}
    for again in twice[twice.answers.repeat].said():
        if first := earlier.get(asked(again)):
            yield Repeat(again.case, labels[again.rater], first, again.words, again.item.question.name)


def _repeats(meanings: Meanings, labels: Mapping[int, str]) -> Iterator[Repeat]:
    twice = _shown_twice(meanings)

    def asked(choice: Choice) -> tuple:
        return choice.rater, choice.case, choice.question, frozenset((choice.left, choice.right))

    earlier = {asked(choice): choice.outcome for choice in twice.first_showings().choices()}
    for again in twice[twice.answers.repeat].choices():
        if first := earlier.get(asked(again)):
            yield Repeat(again.case, labels[again.rater], first, again.outcome, again.question)


def _raters(records: Records, spec: Spec, labels: Mapping[int, str]) -> list[Row]:
    opened, assigned = openings(records), _assigned(records, spec)
    return [
        {"name": labels[rater["number"]], "simulated": rater["simulated"], "assigned": assigned.get(rater["number"])}
        | json.loads(opened.get(rater["background"], "{}"))
        for rater in records.raters
    ]


def _assigned(records: Records, spec: Spec) -> dict[int, int]:
    """How many answers each rater owed. Optional questions and those behind a branch are not counted."""
    any_case = items(spec, ShownCase(spec.condition_names, criteria=1, pairs=spec.compared[: spec.pairs_in_a_case]))
    names = {question.name for question in always_asked(spec.questions)}
    ratings = [item for item in any_case if item.question.name in names]
    per_line = sum(item.criterion is not None for item in ratings)
    per_case = sum(len(item.question.pairs(item)) for item in any_case) + len(ratings) - per_line
    lines = defaultdict(list)
    if per_line:
        lengths = {case["key"]: len(case["rubric"]) for case in records.cases}
        for shown in records.layouts:
            if not shown["repeat"] and not records.sealed_cases[shown["case"]]["practice"]:
                lines[shown["rater"]].append(lengths[shown["case"]])
        # The closing record says how many cases a rater still had, but not which, and rubrics differ in length.
        if any(len(lines[rater["number"]]) != rater["cases"] for rater in records.raters):
            return {}
    return {each["number"]: each["cases"] * per_case + sum(lines[each["number"]]) * per_line for each in records.raters}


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


def _generated(response: ResponseEntry) -> bool:
    """An imported response may have a model and a trace, from being replayed, but it has no seed."""
    return bool(response["seed"])


def _condition(manifest: Manifest, condition: Row) -> Row:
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
        "origin": origins_in_words([entry.get("origin", {}) for entry in responses]),
    }


def _generation(manifest: Manifest) -> Row:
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
