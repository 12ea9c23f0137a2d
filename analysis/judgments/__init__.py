"""The judgments table: a row per judgment, held by column."""

from analysis.judgments.build import from_rows, read_judgments
from analysis.judgments.table import Judgments
from analysis.judgments.write import write_judgments

__all__ = ["Judgments", "from_rows", "read_judgments", "write_judgments"]
