"""The choice of a table's patient identifier among several columns that could be one."""

import pandas as pd

from tbmodel.data.schema.aliases import PERSON_ID_HEADERS, RECORD_ID_HEADERS
from tbmodel.tables.layout import Table
from tbmodel.tables.text import normalise_name


def is_record_key(header: str, cells: pd.Series) -> bool:
    """Return whether a column may only number the rows: it has a generic header, and no repeated value."""
    return normalise_name(header) in RECORD_ID_HEADERS and not cells[cells != ""].duplicated().any()


def select_id_column(table: Table, candidate_indices: list[int]) -> int:
    """Return the first of `candidate_indices`, unless it is a record key and another identifies the person."""
    first_index = candidate_indices[0]
    person_indices = [
        index
        for index in candidate_indices
        if normalise_name(table.headers[index]) in PERSON_ID_HEADERS and (table.cells[index] != "").any()
    ]
    if person_indices and is_record_key(table.headers[first_index], table.cells[first_index]):
        return person_indices[0]
    return first_index
