"""Reading WHO's drug-resistance surveillance file: RR-TB patients tested for FLQ resistance, and resistant."""

from functools import reduce

import numpy as np
import pandas as pd

from tbmodel.data.parsing.values import parse_numbers
from tbmodel.data.schema.columns import Column
from tbmodel.errors import InputError
from tbmodel.language import _
from tbmodel.tables.layout import Table
from tbmodel.tables.reader import TableSource, read_table
from tbmodel.tables.text import normalise_name

# Each maps an output column to WHO's header.
TEXT_HEADERS = {"country": "country", "iso3": "iso3", "region": "g_whoregion"}
NUMERIC_HEADERS = {"year": "year", "tested": "rr_dst_rlt_fq", "resistant": "rr_fqr"}
# The headers whose sum is the number of notified RR-TB patients, in each layout that WHO has published, newest first.
NOTIFIED_LAYOUTS = (("rr_dst_new", "rr_dst_ret", "rr_dst_unk"), ("rr_new", "rr_ret"))
UNKNOWN_HISTORY_HEADER = "rr_dst_unk"  # an empty cell counts as 0, as in WHO's own report


def _find_notified_layouts(table: Table) -> list[list[str]]:
    """Return the NOTIFIED_LAYOUTS that `table` has. Raises InputError, naming the missing headers, if it has none."""
    available = set(map(normalise_name, table.headers))
    missing = [[header for header in layout if normalise_name(header) not in available] for layout in NOTIFIED_LAYOUTS]
    layouts = [list(layout) for layout, headers in zip(NOTIFIED_LAYOUTS, missing, strict=True) if not headers]
    if layouts:
        return layouts
    current, earlier = map(", ".join, missing)
    message = _("%(file)s lacks the counts of notified RR-TB patients. Add the columns %(current)s, or %(earlier)s.")
    raise InputError(message % {"file": table.name, "current": current, "earlier": earlier})


def _parse_count_column(table: Table, header: str) -> np.ndarray:
    """Return the column `header` as floats, with NaN for empty cells. Raises InputError for any other non-count."""
    cells = table.cells[table.find_column(header)].tolist()
    numbers = parse_numbers(cells, Column(name=header, kind="count", label=header, range=(0, 1e7)), None)
    if numbers.is_unparseable.any():
        invalid_cell = cells[numbers.is_unparseable.argmax()]
        message = _('In %(file)s, %(header)s holds "%(word)s", which is not a count.')
        raise InputError(message % {"file": table.name, "header": header, "word": invalid_cell})
    return numbers.values


def read_surveillance(source: TableSource) -> pd.DataFrame:
    """Read `source` into one row per country and year, with TEXT_HEADERS, NUMERIC_HEADERS and `notified`.

    Raises InputError for a missing column, an invalid count, duplicate rows or fewer than three years.
    """
    table = read_table(source, {normalise_name(header) for header in (TEXT_HEADERS | NUMERIC_HEADERS).values()})
    counts = pd.DataFrame(
        {name: table.cells[table.find_column(header)].str.strip() for name, header in TEXT_HEADERS.items()}
    )
    layouts = _find_notified_layouts(table)
    notified_headers = {header: header for layout in layouts for header in layout}
    for name, header in (NUMERIC_HEADERS | notified_headers).items():
        counts[name] = _parse_count_column(table, header)
    totals = [counts[layout].fillna({UNKNOWN_HISTORY_HEADER: 0}).sum(axis=1, skipna=False) for layout in layouts]
    counts["notified"] = reduce(pd.Series.combine_first, totals)
    counts = counts.assign(iso3=counts.iso3.str.upper(), region=counts.region.str.upper()).drop_duplicates()
    counts = counts[(counts.tested > 0) & (counts.resistant <= counts.tested) & counts.year.notna()]
    if counts.year.nunique() < 3 or counts.duplicated(["iso3", "year"]).any():
        message = _("%s must hold three years or more of counts, with one row a country and year.")
        raise InputError(message % table.name)
    return counts.astype(dict.fromkeys(NUMERIC_HEADERS, int))
