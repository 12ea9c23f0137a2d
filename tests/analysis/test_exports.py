import csv
import io
import re
from xml.etree import ElementTree

import openpyxl
import pytest

from analysis.exports import export_file, export_names, report_fragment, write_exports
from analysis.judgments import from_rows
from analysis.results import analyze
from tests.analysis.studies import full_study, judged

HOSTILE = '=<b>$\\x{&%_#"\x01'


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    rows, record = full_study()
    table, folder = from_rows(row for row in rows if row["question"] == "overall"), tmp_path_factory.mktemp("exports")
    results = analyze(table, {}, record | {"questions": record["questions"][:1]})
    write_exports(folder, table, results)
    return folder, table, results


def test_every_export_is_written_and_can_be_made_alone(exported):
    folder, table, results = exported
    assert {str(path.relative_to(folder)) for path in folder.rglob("*.*")} == set(export_names(results))
    for name in ("judgments.csv", "tables/preference.tex", "figures/ranking.svg", "figures/ranking.pdf"):
        assert export_file(name, results, table) == (folder / name).read_bytes()
    with pytest.raises(KeyError):
        export_file("../results.json", results)


def test_simulated_raters_are_marked_in_every_output(exported):
    folder, _, _ = exported
    for path in folder.rglob("*.*"):
        assert path.suffix in (".pdf", ".xlsx") or b"simulated" in path.read_bytes(), path.name
    for sheet in openpyxl.load_workbook(folder / "tables.xlsx"):
        assert any("is simulated" in str(row[0]) for row in sheet.values), sheet.title


def test_csv_and_excel_hold_the_full_values(exported):
    folder, _, results = exported
    expected = [row["p_case"] for row in results["agreement_by_gap"]]
    rows = csv.DictReader((folder / "tables/agreement_by_gap.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [float(row["p_case"]) for row in rows] == expected
    _, headings, *cells = openpyxl.load_workbook(folder / "tables.xlsx")["agreement_by_gap"].values
    assert [row[headings.index("p by case")] for row in cells[:12]] == expected


def test_the_report_is_self_contained_and_opens_with_the_primary_test(exported):
    folder, _, results = exported
    page = (folder / "report.html").read_text()
    assert set(re.findall(r'(?:src|href)="(data:|#|[^"]*)', page)) == {"data:", "#"}
    assert page.index("The pre-registered test") < page.index("net votes") < page.index("<h2>")
    for fact in ("Temperature: 0.5", "Token cap: 2048", "REC 27/001", "Orthopaedics", "You are the plain assistant."):
        assert fact in page
    part = report_fragment(results, lambda key: f"/{key}.svg")
    assert re.findall(r'src="(.*?)"', part) == ["/forest.svg", "/agreement.svg", "/preferences.svg", "/ranking.svg"]
    assert "style=" not in part and "<style" not in part and "<script" not in part


def test_users_text_stays_text():
    choices = {"x": "left", "y": "right"}
    rows = [judged(n, choice, rater, HOSTILE, comment=HOSTILE) for n in range(3) for rater, choice in choices.items()]
    results = analyze(from_rows(rows), None, {"title": HOSTILE})
    assert b"<b>" not in export_file("report.html", results)
    assert b"'=<b>" in export_file("tables/ranking.csv", results)
    assert rb"=\textless{}b\textgreater{}\$\textbackslash{}x\{\&\%\_\#" in export_file("tables/ranking.tex", results)
    assert HOSTILE[:-1] in "".join(ElementTree.fromstring(export_file("figures/ranking.svg", results)).itertext())
    book = openpyxl.load_workbook(io.BytesIO(export_file("tables.xlsx", results)))
    assert {cell.data_type for sheet in book for row in sheet for cell in row if "<b>" in str(cell.value)} == {"s"}
