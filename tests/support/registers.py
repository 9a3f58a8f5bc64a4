"""Helpers that build and parse small registers."""

import io

import numpy as np
import pandas as pd
import xlsxwriter

from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap, parse_column_map
from tbmodel.tables.reader import Upload

FAST_TRAINING_OPTIONS = {"bootstraps": 10, "cv_repeats": 1, "jobs": 1}
MINIMAL_TRAINING_OPTIONS = FAST_TRAINING_OPTIONS | {"bootstraps": 2}


def build_dataset(table, schema=None):
    """Return the `Dataset` of `table`, read with the default column map."""
    return read_cohort(table, ColumnMap(), schema).dataset


def make_csv_upload(content, encoding="utf-8"):
    """Wrap `content`, bytes or text to encode with `encoding`, in an `Upload` named file.csv."""
    return Upload("file.csv", content.encode(encoding) if isinstance(content, str) else content)


def parse_cohort(content, column_map="", encoding="utf-8"):
    """Read file `content` into a `Cohort`. `column_map` is TOML text."""
    return read_cohort(make_csv_upload(content, encoding), parse_column_map(column_map.encode()))


def parse_column_values(name, *texts, **map_fields):
    """Parse `texts` as the cells of column `name`. Return levels or numbers, with None for unknown."""
    parsed = read_patients(pd.DataFrame({name: texts}), ColumnMap(**map_fields))
    levels = parsed.columns[name].levels

    def decode_value(value):
        if np.isnan(value):
            return None
        return levels[int(value)] if levels else value

    return [decode_value(value) for value in parsed.values[name]]


def build_workbook(sheets):
    """Return .xlsx bytes. `sheets` maps each title to a list of rows, or to a dict of rows by row index."""
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"default_date_format": "dd.mm.yyyy"}) as workbook:
        for title, rows in sheets.items():
            sheet = workbook.add_worksheet(title)
            indexed_rows = rows.items() if isinstance(rows, dict) else enumerate(rows)
            for row_index, row in indexed_rows:
                sheet.write_row(row_index, 0, row)
    return stream.getvalue()


def to_rows(table):
    """Convert a DataFrame to a list of rows, header first, with None for missing values."""
    cells = table.astype(object).where(table.notna(), None)
    return [list(table.columns), *cells.to_numpy().tolist()]
