"""Filling in a form as a rater would: by finding a question's words under a section's title."""

from tests.clinstudy.workbooks.sheets import Book

ACCURACY = {"key": "accuracy", "type": "scale", "text": "How accurate?", "labels": ["Wrong", "", "Partly", "", "Right"]}
HARM = {
    "key": "harm",
    "type": "choice",
    "text": "What could go wrong?",
    "help": "Think of the likeliest reader.",
    "options": ["Dose", "Drug, or its form", "Delay"],
    "multiple": True,
    "show_if": {"question": "accuracy", "answers": [1, 2]},
}
SCAN = {"key": "scan", "type": "choice", "text": "Which scan?", "options": ["MRI", "MRI first", "Equal"]}
SHARE = {"key": "share", "type": "number", "text": "How much is useful?", "unit": "%", "not_applicable": True}
TRUST = {"key": "trust", "type": "scale", "text": "Trust?", "start": 0, "labels": ["None", *[""] * 9, "Full"]}
GRADED = {"key": "graded", "text": "Kinder?", "levels": 5}
PLAIN = {"key": "plain", "text": "Better?"}
RANKING = {"key": "rank", "type": "ranking", "text": "Put them in order."}
WHY = {"key": "why", "type": "text", "text": "Why so?"}
EVERY_TYPE = [ACCURACY, HARM, SCAN, SHARE, TRUST, WHY, GRADED, PLAIN, RANKING]


class FormBook(Book):
    def blanks(self):
        """The section, the question and the cell of everything that can be filled in."""
        column = [cell.value for cell in self.sheet[1]].index("Question")
        for row in self.sheet.iter_rows(min_row=2):
            question = row[column].value or ""
            if question.startswith("Case "):
                section = question
            yield from ((section, question, cell) for cell in row if not cell.protection.locked)

    def cell(self, section, words):
        """`section` is as in "1: response A". A line of the question begins with `words`."""
        (cell,) = [
            cell
            for title, question, cell in self.blanks()
            if title == f"Case {section}"
            and any(line.removeprefix("☐ ").startswith(words) for line in question.split("\n"))
        ]
        return cell

    def text(self):
        return "\n".join(str(cell) for sheet in self.book for row in sheet.values for cell in row if cell is not None)
