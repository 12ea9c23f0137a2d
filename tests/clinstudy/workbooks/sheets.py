"""Handling a workbook as a rater would."""

import re
import subprocess
from collections import defaultdict
from io import BytesIO

import openpyxl

from clinstudy.workbooks import uploads
from clinstudy.workbooks.handouts import export_workbook
from tests import servers
from tests.clinstudy import factories as make


def short(heading):
    """Tests may leave out a heading's "Pick"."""
    return re.sub(r"^Pick(: | for )", "", " ".join(str(heading).split()))


class Book:
    def __init__(self, content):
        self.book = openpyxl.load_workbook(BytesIO(content))
        self.sheet = self.book["Ratings"]

    @classmethod
    def of(cls, rater, actor=make.ACTOR):
        return cls(export_workbook(rater, actor))

    def cell(self, case, heading):
        header = next(row for row in self.sheet.iter_rows() if "Case" in [cell.value for cell in row])
        columns = {short(cell.value): cell.column for cell in header}
        (row,) = [row[0].row for row in self.sheet.iter_rows() if row[columns["Case"] - 1].value == case]
        return self.sheet.cell(row, columns[short(heading)])

    def fill(self, answers):
        for (case, heading), value in answers.items():
            self.cell(case, heading).value = value
        return self

    def saved(self):
        self.book.save(file := BytesIO())
        return file.getvalue()


def copy_answers(book, source, target):
    """From one case to another that asks the same, in either layout."""
    cells, case = defaultdict(list), None
    for row in book.sheet.iter_rows(min_row=2):
        case = row[0].value or case
        cells[case] += [cell for cell in row if not cell.protection.locked]
    for filled, empty in zip(cells[source], cells[target], strict=True):
        empty.value = filled.value


def bring_back(study, content, on_conflict=None, rater=None):
    upload = uploads.receive(study, make.upload("ratings.xlsx", content), make.ACTOR, rater)
    return uploads.apply(upload, make.ACTOR, on_conflict)


def through_libreoffice(content, folder, to="xlsx"):
    (folder / "in.xlsx").write_bytes(content)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [
        servers.program("soffice", "libreoffice"),
        profile,
        "--headless",
        "--convert-to",
        to,
        "--outdir",
        "out",
        "in.xlsx",
    ]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=180)
    return folder / "out" / f"in.{to}"
