"""The subject of a header, and its qualification by a group header or a sheet name."""

import re
from collections.abc import Collection

from tbmodel.data.lab_results.mentions import (
    DRUG_TOPICS,
    FLQ_TOPICS,
    RESISTANCE_TOPICS,
    YEAR_PATTERN,
    Topic,
    extract_drug_topics,
    extract_header_topics,
)
from tbmodel.data.schema.aliases import get_header_aliases
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import STANDARD_COLUMNS_BY_NAME
from tbmodel.tables.layout import Table
from tbmodel.tables.text import normalise_name

_RESULT_HEADER_ALIASES = get_header_aliases(
    column for column in STANDARD_COLUMNS_BY_NAME.values() if column.kind == "result"
)
_RESULT_TOPICS = {*DRUG_TOPICS, *RESISTANCE_TOPICS, Topic.TEST, Topic.RIFAMPICIN_TEST, Topic.MTB, Topic.RR_TB}


def is_flq_header(header: str) -> bool:
    """Return whether `header` is about an FLQ, XDR-TB, second-line drugs, or a contact's or an earlier resistance."""
    topics = extract_header_topics(header)
    drug_topics = extract_drug_topics(header)
    if drug_topics:
        return bool(drug_topics & FLQ_TOPICS)
    # An earlier regimen for RR-TB nearly always included an FLQ.
    is_earlier_resistance = Topic.PRIOR in topics and bool(topics & {*RESISTANCE_TOPICS, Topic.RR_TB})
    is_resistant_contact = Topic.CONTACT in topics and bool(topics & RESISTANCE_TOPICS)
    return bool(topics & {Topic.XDR, Topic.SECOND_LINE}) or is_earlier_resistance or is_resistant_contact


def is_result_related_header(header: str) -> bool:
    """Return whether `header` names a drug, a resistance or a test for one."""
    return is_flq_header(header) or bool(extract_header_topics(header) & _RESULT_TOPICS)


def _mentions_contact_or_history(label: str) -> bool:
    return bool(extract_header_topics(label) & {Topic.CONTACT, Topic.PRIOR})


def _find_sheet_qualifier(table: Table) -> str:
    """Return the sheet name or header that attributes all results to a contact or an earlier episode, or ""."""
    labels = [table.sheet_name]
    # In a wide table of patients, a contact's name is only the next of kin.
    if len(table.headers) < 5:
        labels += [header for header in table.headers if extract_header_topics(header) >= {Topic.CONTACT, Topic.NAME}]
    return next(filter(_mentions_contact_or_history, labels), "")


def qualify_headers(table: Table, known_headers: Collection[str], column_map: ColumnMap) -> Table:
    """Prefix each header with its group header or sheet name if that changes its meaning: "Source case DST - Lfx".

    Headers that `column_map` maps or ignores are unchanged.
    """
    mapped_keys = column_map.ignored_keys | {
        normalise_name(header) for name in column_map.columns for header in column_map.get_headers(name)
    }
    sheet_qualifier = _find_sheet_qualifier(table)
    group_headers = table.group_headers or [""] * len(table.headers)
    headers = []
    closed_groups = set()
    for header, group_header in zip(table.headers, group_headers, strict=True):
        key = normalise_name(header)
        if key in known_headers and key not in _RESULT_HEADER_ALIASES:
            # A text file does not record a group's extent, so a known non-result column ends the group.
            closed_groups.add(group_header)
        elif key not in mapped_keys:
            is_result_group = group_header not in closed_groups and is_result_related_header(group_header)
            needs_group = key not in known_headers or bool(re.search(YEAR_PATTERN, group_header))
            if _mentions_contact_or_history(group_header) or (is_result_group and needs_group):
                header = f"{group_header} - {header}"
            if sheet_qualifier and is_result_related_header(header):
                header = f"{sheet_qualifier} - {header}"
        headers.append(header)
    return table._replace(headers=headers)
