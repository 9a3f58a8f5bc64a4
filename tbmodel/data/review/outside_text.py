"""Findings for text outside the patients' cells: titles, legends, footnotes, section headings and whole sheets.

Nothing shows which patients such text concerns, so it holds all of them.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from tbmodel.data.lab_results.mentions import Topic, extract_topics, match_regex
from tbmodel.data.parsing.parsed_table import FindingType, ParsedTable, UnparsedFinding, UnreadColumn
from tbmodel.data.parsing.patient_ids import compute_fuzzy_id_keys, find_mentioned_ids
from tbmodel.data.review.clinical_words import has_clinical_word
from tbmodel.data.review.passive_columns import fits_kind, is_date
from tbmodel.data.review.resistance import classify_text
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import PLANNED_REGIMEN
from tbmodel.language import N_, _
from tbmodel.tables.layout import TOTALS_PATTERN, SkipReason, Table
from tbmodel.tables.text import normalise_name

OUTSIDE_TEXT_LABEL = N_("Text outside the table")
# What a register's title usually says about all its patients, and Excel's separator line.
_USUAL_TITLE_PATTERN = re.compile(
    r"(?i)(?:rif\w*|multi-?drug|drug)[ -]resistan\w+|(?:[md]d?r|rr)(?:-tb)?[ /-]+(?:and )?xdr|млу[ /-]+шлу"
    r"|(?:await\w*|pending|waiting for|without|no) \w+ (?:dst|result|test)"
    r"|^sep=\W?$|bedaquiline register|лекарственно\w*[ -]устойчив\w*"
)
_UNKNOWN_SCRIPT_PATTERN = r"[^\PL\p{Latin}\p{Cyrillic}]"  # a letter of a script that no keyword is written in
_LEGEND_PATTERN = re.compile(
    r"(?i)^\W*[*†]|=|\b(?:red|yellow|green|blue|orange|bold|highlight\w*|colou?r\w*|shaded|legend\w*|key|note|nb"
    r"|красн\w*|ж[её]лт\w*|выделен\w*|примечан\w*|червон\w*|жовт\w*|ro[șs]u|galben|rouge|jaune|rojo|amarillo|leyenda)\b"
)
_SIGNATURE_PATTERN = re.compile(
    r"(?i)(?:(?:prepared|compiled|checked|approved|signed|reported|verified|printed|exported|generated)(?: by| on)?"
    r"|signature|date|doctor|исполнитель|составила?|подпись|врач|дата|виконавець|підпис"
    r"|[îi]ntocmit(?: de)?|semn[ăa]tura|data|[ée]tabli par|elaborado por|firma|fecha)\b[\s:_]*(?P<rest>.*?)[\s_]*"
)


def translate_label(label: str) -> str:
    """Return `label` in the user's language. A header or a sheet name stays as it is."""
    return label.replace(OUTSIDE_TEXT_LABEL, _(OUTSIDE_TEXT_LABEL))


def list_row_texts(rows: pd.DataFrame) -> list[str]:
    """Return the distinct, non-empty cells of each of `rows` joined by spaces, and omit the empty rows."""
    texts = (" ".join(dict.fromkeys(filter(None, map(str.strip, row)))) for row in rows.to_numpy().tolist())
    return list(filter(None, texts))


def is_plain_title(text: str, id_keys: pd.Series) -> bool:
    """Return whether `text` has no clinical word beyond the usual, is no legend, and names no patient."""
    text = _USUAL_TITLE_PATTERN.sub(" ", text)
    texts = pd.Series([text], dtype=str)
    may_be_clinical = has_clinical_word(texts)[0] or match_regex(texts, _UNKNOWN_SCRIPT_PATTERN)[0]
    names_patient = find_mentioned_ids(text, id_keys[~id_keys.str.isdigit()]).any()
    return not (may_be_clinical or names_patient or _LEGEND_PATTERN.search(text))


def _is_plain_footer(text: str) -> bool:
    """Return whether `text` is a total with only numbers, or a signature with only a name or a date."""
    if match := TOTALS_PATTERN.match(text):
        return set(extract_topics(re.sub(r"(?i)\b(?:patients|пациентов)\b", "", text[match.end() :]))) <= {Topic.FILLER}
    match = _SIGNATURE_PATTERN.fullmatch(text)
    if match is None:
        return False
    rest = pd.Series([match["rest"]], dtype=str)
    return bool(not match["rest"] or is_date(rest)[0] or fits_kind(rest, "name")[0])


def _get_id_shapes(ids: pd.Series) -> pd.Series:
    """Return each id with its letters as "a" and its digits as "9"."""
    return ids.str.replace(r"[^\W\d_]+", "a", regex=True).str.replace(r"\d+", "9", regex=True)


def find_note_rows(parsed: ParsedTable) -> np.ndarray:
    """Return a mask of the rows that are headings or footnotes: they have no value, and no id like the patients'.

    A row among the patients that starts with an empty cell may continue the row above, and is not one.
    """
    has_value = np.zeros(len(parsed), bool)
    for values in parsed.values.values():
        has_value |= ~np.isnan(values)
    regimens = parsed.get_text(PLANNED_REGIMEN.name)
    has_value |= ((regimens != "") & regimens.isin(regimens[has_value].unique())).to_numpy()
    if has_value.all() or not has_value.any() or parsed.table.cells.shape[1] == 1:
        return np.zeros(len(parsed), bool)
    ids = parsed.get_text("id")
    has_patient_id = np.zeros(len(parsed), bool)
    shapes = _get_id_shapes(ids[~has_value])
    has_patient_id[~has_value] = (shapes != "") & shapes.isin(_get_id_shapes(ids[has_value].head(1000)))
    has_first_cell = match_regex(parsed.table.cells[0], r"[\pL\pN*†]") | (ids != "").to_numpy()
    is_after_patients = np.arange(len(parsed)) > np.flatnonzero(has_value | has_patient_id)[-1]
    cells = parsed.table.cells[~has_value]
    has_few_cells = np.zeros(len(parsed), bool)
    has_few_cells[~has_value] = cells.where(cells != "").nunique(axis=1) <= 2
    return ~has_patient_id & has_few_cells & (has_first_cell | is_after_patients)


def list_outside_texts(parsed: ParsedTable) -> Iterator[str]:
    """Yield the texts around the table of `parsed` that are not a plain title, total or signature."""
    table = parsed.table
    titles = [] if parsed.is_secondary else [table.sheet_name]
    for reason in (SkipReason.TITLE, SkipReason.UNITS):
        if reason in table.skipped_rows:
            rows = table.skipped_rows[reason]
            titles += list_row_texts(rows.mask(rows.map(str.strip).isin(set(table.group_headers)), ""))
    if titles := list(filter(None, titles)):
        id_keys = compute_fuzzy_id_keys(parsed.get_text("id"))
        yield from (title for title in titles if not is_plain_title(title, id_keys))
    footers = list_row_texts(table.skipped_rows.get(SkipReason.FOOTER, pd.DataFrame()))
    footers += list_row_texts(table.cells[parsed.is_note_row]) if np.any(parsed.is_note_row) else []
    yield from (footer for footer in footers if not _is_plain_footer(footer))
    yield from table.outside_notes


def list_sheet_texts(table: Table) -> list[str]:
    """Return every row of `table` as one text, with its header and its skipped rows."""
    skipped_rows = [rows for reason, rows in table.skipped_rows.items() if reason != SkipReason.EXAMPLE]
    row_groups = [*skipped_rows, pd.DataFrame([table.headers]), table.cells]
    return [*(text for rows in row_groups for text in list_row_texts(rows)), *table.outside_notes]


def flag_texts(
    parsed: ParsedTable, label: str, texts: Iterable[str], column_map: ColumnMap, row_mask: np.ndarray | None = None
) -> None:
    """Hold the rows of `row_mask`, by default all, until each of `texts` is reviewed or `label` is ignored."""
    unique_texts = [text for text in dict.fromkeys(texts) if normalise_name(text) not in column_map.cleared_keys]
    if not unique_texts or normalise_name(label) in column_map.cleared_keys:
        return
    text_series = pd.Series(unique_texts, dtype=str)
    types = {text: classify_text(text) for text in text_series[has_clinical_word(text_series)]}
    recognised_types = {text: finding_type for text, finding_type in types.items() if finding_type}
    parsed.unread_columns.append(UnreadColumn(label, text_series, frozenset(recognised_types), is_markable=False))

    released_texts = column_map.list_released_texts(label)
    pending_texts = [text for text in unique_texts if text not in released_texts]
    first_texts: dict[FindingType, str] = {"unread": pending_texts[0]} if pending_texts else {}
    if normalise_name(label) not in column_map.unread_keys or not parsed.is_register:
        first_texts |= {recognised_types[text]: text for text in pending_texts[::-1] if text in recognised_types}
    row_mask = np.ones(len(parsed), bool) if row_mask is None else row_mask
    for finding_type, text in first_texts.items():
        cells = pd.Series(text, parsed.table.cells.index[row_mask], dtype=str)
        parsed.unparsed_findings.append(UnparsedFinding(label, row_mask, cells, finding_type, ignore_key=label))
