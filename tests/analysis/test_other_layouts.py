"""An arena's votes, and a column per rater, give what the usual tables give."""

import csv
import io
import random

import pytest

from analysis.errors import InputError
from analysis.judgments import from_rows, read_judgments
from analysis.questions.from_table import read_ratings
from analysis.results import analyze, results_json

SPELLINGS = {"left": ["model_a", "A"], "right": ["model_b", "Model B"], "tie": ["tie", "tie (bothbad)", "both_bad"]}


def table(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(row.split(",") if isinstance(row, str) else row for row in rows)
    return io.BytesIO(text.getvalue().encode())


def judged(file):
    return results_json(analyze(read_judgments(file)))


def rated(file, notify=print):
    ratings, questions = read_ratings(file, notify=notify)
    return results_json(analyze(from_rows([]), None, None, ratings, questions))


def test_each_form_of_an_arena_gives_the_results_of_the_judgments_table():
    draw = random.Random(1)
    votes = [
        (case, rater, *draw.sample(["alpha", "beta", "gamma"], 2), draw.choice(list(SPELLINGS)))
        for case in range(20)
        for rater in ("expert_1", "expert_2")
    ]
    expected = judged(table("case,rater,left_condition,right_condition,choice", *votes))
    header = "question_id,judge,model_a,model_b,winner"
    assert judged(table(header, *((*vote[:4], draw.choice(SPELLINGS[vote[4]])) for vote in votes))) == expected
    by_name = [(*vote[:4], {"left": vote[2], "right": vote[3], "tie": "tie"}[vote[4]]) for vote in votes]
    assert judged(table(header, *by_name)) == expected
    one_hot = [(*vote[:4], *(int(vote[4] == choice) for choice in SPELLINGS)) for vote in votes]
    assert judged(table("id,judge,model_a,model_b,winner_model_a,winner_model_b,winner_tie", *one_hot)) == expected


def test_an_arena_without_cases_or_raters_says_what_was_assumed():
    notices = []
    judgments = read_judgments(table("model_a,model_b,winner", "x,y,model_a", "x,y,tie"), notices.append)
    assert (judgments.text["case"].values, judgments.text["rater"].values) == (["1", "2"], ["unnamed"])
    assert "a case of its own" in notices[0]
    assert "one rater's" in notices[1]


def test_votes_on_several_turns_are_questions_of_their_own():
    file = table("question_id,judge,model_a,model_b,winner,turn", "81,ann,x,y,model_b,2", "81,ann,x,y,model_a,1")
    assert list(read_judgments(file).questions) == ["turn 1", "turn 2"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["model_a,model_b,winner", "x,y,z"], "row 2, column 'winner': 'z' must be model_a"),
        (["model_a,model_b,winner", "B,A,A"], "could mean either side"),
        (["model_a,model_b,winner", "x,x,tie"], "row 2, column 'model_b': both sides"),
        (["model_a,model_b,verdict", "x,y,tie"], "no column 'winner'"),
        (["model_a,model_b,winner_model_a,winner_model_b", "x,y,1,1"], "row 2: exactly one"),
        (["model_a,model_b,winner_model_a,winner_model_b", "x,y,0.5,0.5"], "must be 1 or 0"),
        (["question,model_a,model_b,winner", "Is it gout?,x,y,tie", "Why?,x,y,tie"], "seems to hold the prompts"),
    ],
)
def test_an_unclear_arena_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        read_judgments(table(*rows))


def test_a_column_per_rater_gives_the_results_of_the_ratings_table():
    draw = random.Random(2)
    rows = [(case, model, draw.randint(1, 5), draw.choice([1, 3, 5, ""])) for case in range(15) for model in "xy"]
    long = [(*row[:2], rater, "rating", row[2 + n]) for row in rows for n, rater in enumerate(["Rater1", "Ann"])]
    assert rated(table("Case,Model,Rater 1,rater.Ann", *rows)) == rated(
        table("case,condition,rater,question,value", *long)
    )


def test_an_error_names_the_raters_own_cell():
    with pytest.raises(InputError, match="row 3, column 'Reviewer2'"):
        read_ratings(table("case,model,Reviewer1,Reviewer2", "1,x,4,5", "2,x,4,#REF!"))


def test_a_sheet_per_question_gives_the_statistics_of_the_ratings_table(real_data):
    def statistics(name, notify=print):
        ratings, questions = read_ratings(real_data / "ratings" / name, notify=notify)
        return analyze(from_rows([]), None, None, ratings, questions)

    def comparable(rows):
        """Alpha's interval resamples cases in the order of their ids, which only one sheet spells as the table does."""
        rows = sorted((row | {"question": row["question"].lower()} for row in rows), key=lambda row: row["question"])
        unsampled = {"krippendorff_low": None, "krippendorff_high": None}
        return [row if row["question"] == "completeness" else row | unsampled for row in rows]

    notices = []
    saved, tidy = statistics("cardiology_as_saved.xlsx", notices.append), statistics("cardiology_scales.csv")
    for name in ("rated_questions", "scales", "differences", "distributions", "scale_reliability", "scale_inter_rater"):
        assert comparable(saved[name]) == comparable(tidy[name])
    assert any("name different cases: only the first has '1_1' (20 such ids)" in notice for notice in notices)
