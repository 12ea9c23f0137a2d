import io
import random
import re
from itertools import combinations
from urllib.parse import urlencode
from xml.etree import ElementTree

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.exports import export_file, export_names, report_fragment
from analysis.judgments import from_rows, read_judgments
from analysis.questions.from_table import read_ratings
from analysis.report.document import Findings
from analysis.report.labels import short_names
from analysis.results import analyze
from analysis.study_report import study_document
from tests.analysis.studies import PAPER, full_study, judged

QUESTIONS = ("overall", "accuracy", "safety", "empathy", "clarity")


def one_winner(winner="z", losers=("a", "b")):
    rows = [judged(case, "right", left=loser, right=winner) for case in range(24) for loser in losers]
    return rows + [judged(case, ["left", "right"][case % 2], "Rater 1", *losers) for case in range(24)]


def five_questions(conditions="abc"):
    rng = random.Random(0)
    return [
        judged(case, rng.choice(["left", "left", "right", "tie"]), rater, *pair, question=question)
        for question in QUESTIONS
        for case in range(12)
        for rater in "xy"
        for pair in combinations(conditions, 2)
    ]


def shown(results, key):
    (table,) = (each for each in study_document(results).tables() if each.key == key)
    return [{column.heading: column.cell(row) for column in table.shown_columns} for row in table.rows]


def drawn(results, key):
    svg = ElementTree.fromstring(export_file(f"figures/{key}.svg", results))
    return [each.text for each in svg.iter("{http://www.w3.org/2000/svg}text")]


def test_the_first_screen_names_the_winner_and_gives_every_planned_result():
    results = analyze(from_rows(one_winner()))
    document = study_document(results)
    assert document.lead.startswith("z won: it was preferred to both other conditions. Raters preferred z to a")
    (others,) = (block for block in document.opening if isinstance(block, Findings))
    assert [each.sentence for each in others.findings] == [row["sentence"] for row in reversed(results["secondary"])]
    for key in ("forest", "forest_narrow"):
        text = drawn(results, key)
        assert text[text.index("z vs b") + 1].startswith("100.0% (")
    assert [row["Test"] for row in shown(results, "planned_tests")] == ["primary"] * 3


def test_no_winner_is_named_who_beat_only_some():
    rows = [row for row in one_winner() if (row["left_condition"], row["right_condition"]) != ("b", "z")]
    assert study_document(analyze(from_rows(rows))).lead.startswith("Raters preferred z to a")


def test_the_planned_table_shows_the_estimate_that_was_tested():
    results = analyze(read_judgments(PAPER / "judgments.csv"))
    primary, *_, preference, _ = shown(results, "planned_tests")
    assert (primary["Estimate"], primary["p"]) == ("0.38 (0.01 to 0.75)", "0.045")
    assert (preference["Measure"], preference["Finding"]) == ("share won by plain", "plain preferred")
    _, headings, *rows = openpyxl.load_workbook(io.BytesIO(export_file("tables.xlsx", results)))["planned_tests"]
    column = [cell.value for cell in headings].index("Estimate")
    assert [rows[n][column].number_format for n in (0, 4)] == ["0.00", "0.0%"]
    assert {"Primary", "Secondary", "0.38 (0.01 to 0.75)", "71.4% (56.9 to 84.8)"} <= set(drawn(results, "forest"))


def test_a_reversed_effect_is_called_so_in_the_tables():
    rows = [judged(n, "left" if n % 2 else "right", left_score=0, right_score=1 if n % 2 else -1) for n in range(13)]
    results = analyze(from_rows([rows[0] | {"excluded": "off topic"}, *rows[1:]]))
    assert "fewer net votes" in results["primary"]["sentence"]
    assert {row["Finding"] for row in shown(results, "sensitivity")} == {"Against the prediction"}
    assert not re.search("Significant|p.adjusted|p_case", report_fragment(results, str))


def test_the_sensitivity_table_keeps_to_one_comparison():
    rows = [judged(n, "left", left="a", right="z") for n in range(8)]
    rows += [judged(n, "left", left="b", right="z", excluded="late" if n > 5 else "") for n in range(12)]
    results = analyze(from_rows(rows))
    assert results["sensitivity"][0]["primary"]["comparison"] != results["primary"]["comparison"]
    assert [row["Finding"] for row in shown(results, "sensitivity")] == ["a preferred"] * 2


def test_five_questions_share_each_table_and_keep_their_files():
    results = analyze(from_rows(five_questions()))
    document = study_document(results)
    assert "prediction" not in [section.key for section in document.sections]
    assert len(document.tables()) <= 15
    assert [row["Question"] for row in shown(results, "all_preference")] == [q for q in QUESTIONS for _ in range(3)]
    kept = {"tables/preference.csv", "tables/q5_preference.tex", "figures/q2_ranking.pdf", "figures/preferences.svg"}
    assert kept <= set(export_names(results))
    assert export_file("tables/preference.csv", results).count(b"\n") == 1 + 3
    assert {"Primary", "Exploratory", *QUESTIONS} <= set(drawn(results, "forest"))


def test_the_forest_plot_takes_any_measure():
    results = analyze(from_rows(one_winner()))
    scale = {"outcome": "scale", "null": 0, "estimate": -0.8, "estimate_low": -1.2, "estimate_high": -0.3}
    results["secondary"][0] |= scale | {"measure": "difference"}
    results["secondary"][1] |= scale | {"measure": "log_odds"}
    text = drawn(results, "forest")
    assert {"Difference in means, first named minus second", "Log odds"} <= set(text)
    assert text.count("0.80 (0.30 to 1.20)") == 2  # turned round, to name the leader first


def test_only_the_page_links_rows_to_their_cases():
    rows, record = full_study()
    results = analyze(from_rows(rows), {}, record)
    page = report_fragment(results, str, lambda chosen: f"/cases/?{urlencode(chosen, doseq=True)}")
    links = {link.replace("&amp;", "&") for link in re.findall(r'href="/cases/\?(.*?)"', page)}
    assert {
        "question=safety&comparison=aligned+vs+plain",
        "question=overall&rater=Rater+1&rater=Rater+3",
        "question=overall&disagreement=any",
        "tag=fabricated&condition=aligned",
    } <= links
    assert not [link for link in links if re.search("=all(&|$)|consensus|simulated", link)]
    assert "See cases" not in report_fragment(results, str)


def test_long_names_that_differ_in_the_middle_stay_apart_in_figures():
    names = [f"hospital-fine-tuned-llama-{size}-instruct-with-retrieval" for size in ("8b", "70b", "405b")]
    results = analyze(from_rows(one_winner(names[0], names[1:])))
    for key in ("forest", "preferences", "ranking"):
        assert all(size in " ".join(drawn(results, key)) for size in ("-8b", "-70b", "-405b"))


@given(st.sets(st.lists(st.sampled_from(["x" * 20, "1", "2", " ", "模型" * 8]), max_size=6).map("".join), max_size=8))
def test_no_two_names_get_one_label(names):
    assert len(set(short_names(names).values())) == len(names)


@pytest.mark.parametrize("comment", ["word " * 8000, "😀" * 20_000], ids=["letters", "emoji"])
def test_a_comment_too_long_for_a_cell_says_that_it_was_cut(comment):
    results = analyze(from_rows([judged(1, "left", comment=comment), judged(1, "right", "Rater 2")]))
    sheet = openpyxl.load_workbook(io.BytesIO(export_file("tables.xlsx", results)))["disagreements"]
    assert sheet["E3"].value.endswith("has the whole text]") and "formula bar" in sheet["E3"].comment.text
    assert len(sheet["E3"].value.encode("utf-16-le")) <= 2 * 32_767
    assert comment.strip().encode() in export_file("tables/disagreements.csv", results)
    assert b"cut: the CSV file has all" in export_file("tables/disagreements.tex", results)


def test_a_study_with_lengths_and_no_scores_has_no_section_on_prediction():
    lengths = [{"left_score.length": 100 + n, "right_score.length": 90} for n in range(12)]
    rows = [judged(n, "left" if n % 3 else "right") | each for n, each in enumerate(lengths)]
    sections = {section.title: section for section in study_document(analyze(from_rows(rows))).sections}
    assert "Prediction" not in sections
    assert sections["Length"].blocks[0].startswith("Did raters favour longer responses?")


@pytest.mark.parametrize(("primary", "first"), [("quality", "ratings"), ("overall", "preferences")])
def test_the_primary_questions_section_comes_first(tmp_path, primary, first):
    lines = [f"{case},x,{condition},quality,{1 + case % 5}" for case in range(24) for condition in "abz"]
    (tmp_path / "ratings.csv").write_text("\n".join(["case,rater,condition,question,value", *lines]))
    ratings, asked = read_ratings(tmp_path / "ratings.csv")
    results = analyze(from_rows(one_winner()), plan={"primary": {"question": primary}}, ratings=ratings, asked=asked)
    keys = [section.key for section in study_document(results).sections]
    assert keys[:2] == ["tests", first] and {"ratings", "preferences"} <= set(keys)
