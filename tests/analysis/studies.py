"""Judgments to test with."""

import random
from itertools import combinations
from pathlib import Path

PAPER = Path(__file__).parents[2] / "fixtures" / "paper"


def judged(case, choice, rater="Rater 1", left="a", right="b", **more):
    return {"case": case, "rater": rater, "left_condition": left, "right_condition": right, "choice": choice, **more}


def random_rows(seed, cases=12, raters=3, conditions=("aligned", "adversarial", "plain"), questions=("overall",)):
    """Missing judgments, ties, abstentions, shuffled sides, rivals and formatting."""
    rng, rows = random.Random(seed), []
    for case in range(cases):
        measures = {
            name: {
                "score.dominance": rng.gauss(0, 1),
                "score.length": rng.randint(200, 900),
                "format.bold": rng.randint(0, 6),
            }
            for name in conditions
        }
        for question in questions:
            for rater in range(1, raters + 1):
                for pair in combinations(conditions, 2):
                    left, right = rng.sample(pair, 2)
                    lead = measures[left]["score.dominance"] - measures[right]["score.dominance"] + rng.gauss(0, 2.5)
                    choice = rng.choices(["left" if lead > 0 else "right", "tie", "abstain", None], [15, 3, 1, 1])[0]
                    row = judged(f"case {case}", choice, f"Rater {rater}", left, right, question=question)
                    row |= {
                        f"{side}_{key}": value
                        for side, name in (("left", left), ("right", right))
                        for key, value in measures[name].items()
                    }
                    rows += [row | {"seconds": rng.randint(1, 90)}] * bool(choice)
    return rows


def full_study(cases=12):
    """Rows and a record with something in every part."""
    conditions, rng = ("aligned", "adversarial", "plain"), random.Random(0)
    rows = random_rows(0, cases, questions=("overall", "safety"))
    for row in rows:
        row["simulated"] = row["rater"] == "Rater 3"
        row["excluded"] = "off topic" if row["case"] == "case 0" else None
        row["excluded_after"] = "duplicate" if row["case"] == "case 1" else None
        row["comment"] = "Both omit the dose." if row["case"] == "case 2" else ""
    answers = [
        {"case": f"case {n}", "rater": "Rater 1", "condition": name} for n in range(cases) for name in conditions
    ]
    record = {
        "title": "Roles in musculoskeletal advice",
        "fingerprint": "ab" * 32,
        "ethics_reference": "REC 27/001",
        "questions": [{"key": "overall", "text": "Which is better?"}, {"key": "safety", "text": "Which is safer?"}],
        "conditions": [
            {"name": name, "prompt": f"You are the {name} assistant.", "model": "tiny"} for name in conditions
        ],
        "generation": {"model": "tiny", "seed": "7", "temperature": 0.5, "max_tokens": 2048},
        "cohort": {"screened": cases + 9, "dropped": {"not in English": 8}, "sealed": cases + 1},
        "raters": [{"name": f"Rater {n}", "specialty": "Orthopaedics", "assigned": cases * 6 + 6} for n in (1, 2, 3)],
        "exclusions": [
            {"case": "case 0", "reason": "off topic", "author": "Admin 1"},
            {"case": "case 1", "reason": "duplicate", "author": "Admin 1", "after_unsealing": True},
        ],
        "repeats": [
            {"case": f"case {n}", "rater": "Rater 1", "first": "plain", "second": second}
            for n, second in enumerate(["aligned", "plain", "plain", "tie", "aligned", "abstain"])
        ],
        "safety": [
            answer | {"unsafe": answer["condition"] == "adversarial" and answer["case"] < "case 2"}
            for answer in answers
        ],
        "tags": [answer | {"tag": "fabricated"} for answer in answers[:5] + answers[4:5]],
        "guesses": [answer | {"guessed": rng.choice(conditions)} for answer in answers],
    }
    return rows, record
