"""The choice of the key on which a secondary sheet is joined to the main table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import match_regex
from tbmodel.data.parsing.identity import is_record_key
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import compute_fuzzy_id_keys, normalise_ids
from tbmodel.data.review.passive_columns import identify_column_kind
from tbmodel.data.schema.aliases import ROW_COUNTER_HEADERS
from tbmodel.tables.text import normalise_name

# In the exports of form tools, the column of a repeat group that refers to each column of the parent form.
_PARENT_HEADERS = {
    "_parent_index": "_index",
    "_submission__id": "_id",
    "_submission__uuid": "_uuid",
    "PARENT_KEY": "KEY",
}


class JoinKeys(NamedTuple):
    """Integer keys that are equal for matching rows. An empty cell has a unique negative key."""

    header: str  # in the secondary sheet
    secondary: np.ndarray
    main: np.ndarray
    is_exact: bool = True  # false for a name or a loose match, which may hold a patient but gives them no result

    @property
    def has_match(self) -> np.ndarray:
        """Boolean mask of the secondary rows that match a row of the main table."""
        return np.isin(self.secondary, self.main)

    def contradicts(self, other: JoinKeys) -> bool:
        """Return whether some secondary row matches a patient whom `other` shows to be someone else."""
        main_pairs = pd.MultiIndex.from_arrays([self.main, other.main])
        is_confirmed = pd.MultiIndex.from_arrays([self.secondary, other.secondary]).isin(main_pairs)
        is_comparable = other.has_match
        if other.is_exact:  # an exact key that matches nobody still shows that the row is someone else's
            is_comparable = (other.secondary >= 0) & np.isin(self.secondary, self.main[other.main >= 0])
        return bool((self.has_match & is_comparable & ~is_confirmed).any())


def _build_keys(header: str, secondary_ids: pd.Series, main_ids: pd.Series, is_exact: bool = True) -> JoinKeys:
    ids = pd.concat([secondary_ids, main_ids]).str.replace(r"\s+", " ", regex=True).str.strip()
    keys = normalise_ids(ids) if is_exact else compute_fuzzy_id_keys(ids).str.replace(r"[\s_./-]+", "", regex=True)
    codes = np.where(keys == "", -1 - np.arange(len(keys)), pd.factorize(keys)[0])
    return JoinKeys(header, codes[: len(secondary_ids)], codes[len(secondary_ids) :], is_exact)


def _find_parent_keys(secondary: ParsedTable, main: ParsedTable) -> Iterator[JoinKeys]:
    for header, parent_header in _PARENT_HEADERS.items():
        if header in secondary.table.headers and parent_header in main.table.headers:
            cells = secondary.table.cells[secondary.table.headers.index(header)]
            yield _build_keys(header, cells, main.table.cells[main.table.headers.index(parent_header)])


def _find_other_keys(secondary: ParsedTable, main: ParsedTable) -> Iterator[JoinKeys]:
    """Yield the identifiers and names that both sheets have, and the unread columns that hold the patients' ids."""
    main_indices = {normalise_name(header): index for index, header in enumerate(main.table.headers)}
    for index in (*secondary.column_indices.get("id", []), *secondary.unused_column_indices):
        header = secondary.table.headers[index]
        cells = secondary.table.cells[index]
        key = normalise_name(header)
        kind = identify_column_kind(header)
        may_number_rows = key in ROW_COUNTER_HEADERS or is_record_key(header, cells)
        if may_number_rows and not match_regex(cells, r"\pL").any():
            continue
        if key in main_indices and kind in ("identifier", "name"):
            main_cells = main.table.cells[main_indices[key]]
            is_patients_own = 2 * main_cells.nunique() > len(main_cells)  # unlike a doctor's name
            if is_patients_own:
                yield _build_keys(header, cells, main_cells, is_exact=kind == "identifier")
        elif kind in ("identifier", None):
            keys = _build_keys(header, cells, main.get_text("id"), is_exact=False)
            if 2 * keys.has_match.sum() >= (cells != "").sum():
                yield keys


def find_join_keys(secondary: ParsedTable, main: ParsedTable) -> list[JoinKeys]:
    """Return every key that matches a row, in order of preference. A form tool's parent key excludes all others."""
    candidates = list(_find_parent_keys(secondary, main))[:1]
    if not candidates:
        if "id" in secondary.column_indices:
            ids = (secondary.get_header("id"), secondary.get_text("id"), main.get_text("id"))
            candidates += [_build_keys(*ids), _build_keys(*ids, is_exact=False)]
        candidates += _find_other_keys(secondary, main)
    return sorted((keys for keys in candidates if keys.has_match.any()), key=lambda keys: not keys.is_exact)
