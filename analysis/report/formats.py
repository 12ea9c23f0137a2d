"""Tables as CSV and Excel."""

from collections.abc import Iterable

from analysis.report.document import Table
from analysis.spreadsheet import Number, Sheet, csv_bytes, xlsx_bytes


def table_csv(table: Table) -> bytes:
    """Full values under their JSON keys."""
    keys = [column.key for column in table.flat_columns()]
    if table.warning:
        return csv_bytes([*keys, "warning"], ([*map(row.get, keys), table.warning] for row in table.rows))
    return csv_bytes(keys, (list(map(row.get, keys)) for row in table.rows))


def tables_xlsx(tables: Iterable[Table]) -> bytes:
    """A sheet per table, with numbers as numbers."""
    return xlsx_bytes(_sheet(table) for table in tables)


def _sheet(table: Table) -> Sheet:
    columns = [column for column in table.flat_columns() if not column.csv_only]
    rows = [
        [Number(row.get(each.key), each.kind_in(row).excel) if each.numeric else each.value(row) for each in columns]
        for row in table.rows
    ]
    notes = [note for note in (table.warning, table.caption) if note]
    return Sheet(table.key, table.title, [column.heading for column in columns], rows, notes)
