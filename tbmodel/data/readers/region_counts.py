"""Reader for aggregate counts by region and year, for programmes without a patient-level register."""

import datetime

import numpy as np
import pandas as pd

from tbmodel.data.readers.strict_table import read_strict_table
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME, YEAR, Column
from tbmodel.errors import InputError
from tbmodel.language import N_, _
from tbmodel.tables.layout import TOTALS_PATTERN
from tbmodel.tables.reader import TableSource

UNNAMED_REGION = ""  # pools the patients whose region is unknown
MAX_REGIONS = 2_000
MAX_PATIENT_COUNT = 1_000_000
TOTAL_ROW_TOLERANCE = 0.08  # relative
COUNT_COLUMNS = tuple(
    Column(name=name, kind="count", label=label, range=(0, MAX_PATIENT_COUNT))
    for name, label in (
        ("notified", N_("RR-TB patients notified")),
        ("tested", N_("RR-TB patients tested for FLQ resistance")),
        ("resistant", N_("Of those, found resistant")),
    )
)
REGION_COUNT_COLUMNS = (STANDARD_COLUMNS_BY_NAME["district"], YEAR, *COUNT_COLUMNS)
REGION_COUNTS_TEMPLATE = pd.DataFrame(columns=["region", *(column.name for column in REGION_COUNT_COLUMNS[1:])])


def find_total_regions(counts: pd.DataFrame) -> list[str]:
    """Return the regions that look like a national total: each count is close to the sum over all other regions."""
    region_sums = counts.groupby("region")[[column.name for column in COUNT_COLUMNS]].sum()
    if len(region_sums) <= 2:
        return []
    other_sums = region_sums.sum() - region_sums
    is_total = ((region_sums - other_sums).abs() <= TOTAL_ROW_TOLERANCE * other_sums).all(axis=1)
    return region_sums.index[is_total].tolist()


def _validate_rows(counts: pd.DataFrame, region_texts: pd.Series, file_name: str) -> None:
    """Raise `InputError` for the first constraint that a row of `counts` violates."""
    years = counts.year
    is_invalid_year = (years % 1 > 0) | (years > datetime.date.today().year)
    is_duplicate = counts.duplicated(["region", "year"]) & (counts.region != UNNAMED_REGION)
    violations_by_message = {
        _("Row %(row)s of %(file)s has no region."): region_texts[counts.index] == "",
        _("Row %(row)s of %(file)s has no year, though others have."): years.isna() & years.notna().any(),
        _("Row %(row)s of %(file)s is not of a whole year that has begun."): is_invalid_year,
        _("Row %(row)s of %(file)s has more resistant than tested."): counts.resistant > counts.tested,
        _("Row %(row)s of %(file)s has more tested than notified."): counts.tested > counts.notified,
        _("Row %(row)s of %(file)s repeats a region and year."): is_duplicate,
    }
    for message, is_violation in violations_by_message.items():
        if is_violation.any():
            raise InputError(message % {"row": is_violation.idxmax(), "file": file_name})


def read_region_counts(source: TableSource) -> pd.DataFrame:
    """Read one row per region and year, with columns `region`, `year`, `notified`, `tested` and `resistant`.

    Rows labelled as totals are dropped. Raises `InputError` for a missing column, an invalid or inconsistent value,
    a duplicate row, or more than `MAX_REGIONS` regions.
    """
    required_names = tuple(column.name for column in COUNT_COLUMNS)
    parsed = read_strict_table(source, REGION_COUNT_COLUMNS, required_names, ColumnMap())
    file_name = parsed.table.name
    if "district" not in parsed.values:
        raise InputError(_("%s has no column named region.") % file_name)
    if parsed.invalid_cells:
        raise InputError(parsed.invalid_cells[0].describe())

    values = {column.name: parsed.get_values(column.name) for column in REGION_COUNT_COLUMNS[1:]}
    counts = pd.DataFrame(values, index=parsed.table.cells.index)
    region_names = np.array([*parsed.columns["district"].levels, UNNAMED_REGION])
    region_codes = np.nan_to_num(parsed.values["district"], nan=-1).astype(int)  # -1 selects UNNAMED_REGION
    counts.insert(0, "region", region_names[region_codes])
    region_texts = parsed.get_text("district")
    counts = counts[[not TOTALS_PATTERN.match(text) for text in region_texts]]

    _validate_rows(counts, region_texts, file_name)
    if counts.region.nunique() > MAX_REGIONS:
        raise InputError(_("%(file)s has over %(most)d regions.") % {"file": file_name, "most": MAX_REGIONS})
    return counts
