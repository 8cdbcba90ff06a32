"""Workbooks in which text stays text."""

import io
from collections.abc import Iterable, Sequence

import xlsxwriter

from kg_core.errors import InputError

MAX_ROWS = 1_048_575
"""What an Excel sheet holds below its header."""

_OPTIONS = {
    "in_memory": True,
    "strings_to_formulas": False,
    "strings_to_urls": False,
    "nan_inf_to_errors": True,
}


def format_xlsx(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """Return a workbook of one sheet, with a frozen header. Cells must be scalars."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, _OPTIONS) as workbook:
        sheet = workbook.add_worksheet()
        # `write` takes text such as "{=A1}" for an array formula, whatever the options.
        sheet.add_write_handler(str, lambda target, *cell: target.write_string(*cell))
        sheet.write_row(0, 0, header, workbook.add_format({"bold": True}))
        for row_number, row in enumerate(rows, 1):
            if row_number > MAX_ROWS:
                raise InputError(f"A sheet holds at most {MAX_ROWS:,} rows. Use CSV.")
            sheet.write_row(row_number, 0, row)
        sheet.freeze_panes(1, 0)
        sheet.autofit(400)
    return buffer.getvalue()
