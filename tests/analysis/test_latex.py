import subprocess

from analysis.exports import export_file, export_names
from analysis.judgments import from_rows
from analysis.results import analyze
from tests.analysis.studies import full_study
from tests.servers import program

HOSTILE = r"[x] \end{table} \undefined $ & % # _ ^^M ~ { <b> --" + '"\x01\u202e'
NAMES = {"aligned": "模型甲", "adversarial": HOSTILE, "plain": "Müller’s Łódź ≥5 µg"}
RATERS = {"Rater 1": "Иванова", "Rater 2": "* د. ليلى 😀", "Rater 3": "Nguyễn Þórð"}


def test_every_table_compiles_whatever_its_text(tmp_path):
    rows, record = full_study()
    for row in rows:
        row |= {side: NAMES[row[side]] for side in ("left_condition", "right_condition")}
        row |= {"rater": RATERS[row["rater"]], "comment": row["comment"] and f"{HOSTILE}\n\nA long one. " * 300}
        row["question"] = row["question"].replace("safety", "安全 #2")
    results = analyze(from_rows(rows), {}, record | {"questions": [], "conditions": [{"name": HOSTILE, "prompt": "%"}]})
    tables = [export_file(name, results) for name in export_names(results) if name.endswith(".tex")]
    preamble = rb"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs,longtable}"
    body = b"\\clearpage\n".join(tables)
    (tmp_path / "paper.tex").write_bytes(preamble + b"\\begin{document}\n" + body + rb"\end{document}")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert "Missing character" not in log and "Float too large" not in log
    text = subprocess.check_output([program("pdftotext"), "paper.pdf", "-"], cwd=tmp_path, text=True)
    assert f"Table {len(tables)}:" in text
    assert "[U+6A21][U+578B][U+7532]" in text and r"\end{table}" in text
