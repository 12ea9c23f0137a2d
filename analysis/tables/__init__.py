"""The one reader of users' tables: text, workbooks, JSON and Parquet, plain or gzipped, as people really save them."""

from analysis.tables.cells import Structured, cell_text, id_key, name_key, parse_number, valid_text
from analysis.tables.files import LARGE, LIMITS, TEXTS, Limits, Source, check_xlsx_size, source_name
from analysis.tables.formats import sheet_names
from analysis.tables.jsonl import parse_json, read_jsonl
from analysis.tables.reading import AS_IT_IS, Reading
from analysis.tables.table import Notify, Row, Table, ignore, open_table, read_table

__all__ = [
    "AS_IT_IS",
    "LARGE",
    "LIMITS",
    "TEXTS",
    "Limits",
    "Notify",
    "Reading",
    "Row",
    "Source",
    "Structured",
    "Table",
    "cell_text",
    "check_xlsx_size",
    "id_key",
    "ignore",
    "name_key",
    "open_table",
    "parse_json",
    "parse_number",
    "read_jsonl",
    "read_table",
    "sheet_names",
    "source_name",
    "valid_text",
]
