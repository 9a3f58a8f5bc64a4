"""Serialisation of column maps to TOML, including drafts for the analyst to complete."""

from collections.abc import Iterable
from typing import Any

import tomli_w

from tbmodel.data.parsing.parsed_table import InvalidCells, ParsedTable
from tbmodel.data.schema.column_map import ColumnMap, quote_string
from tbmodel.language import N_, _

DRAFT_TITLE = N_("Column map drafted by tbmodel check. To use a commented line, complete it and remove the #.")
SUGGESTED_SETTINGS = {"population": '"…"', "source": '"…"', "ignore": '["…"]', "date_order": '"day-first"'}
MAX_DRAFT_CODES = 30


def _format_section(content: dict[str, Any], comment_lines: Iterable[str] = ()) -> str:
    return tomli_w.dumps(content) + "".join(f"# {line}\n" for line in comment_lines)


def _dump_non_default_fields(column_map: ColumnMap) -> dict[str, Any]:
    return column_map.model_dump(exclude_defaults=True, exclude={"predictors": {"__all__": {"name"}}})


def to_toml(column_map: ColumnMap) -> str:
    """Serialise the format number and the non-default fields of `column_map`."""
    return tomli_w.dumps({"format": ColumnMap().format} | _dump_non_default_fields(column_map))


def _build_code_comments(invalid_cells: InvalidCells) -> list[str]:
    """Return a line that lists the valid values, followed by a placeholder line per unrecognised code."""
    levels = invalid_cells.column.levels
    if levels:
        hint = _('Each is one of: %s, or "" for unknown.') % ", ".join(levels)
    else:
        hint = _('Each is one of: a number, or "" for unknown.')
    return [hint, *(f'{quote_string(value)} = "…"' for value in invalid_cells.unique_values[:MAX_DRAFT_CODES])]


def draft_column_map(parsed: ParsedTable, column_map: ColumnMap) -> str:
    """Return `column_map` as TOML, with the matched headers and a commented line per unused header or unknown code."""
    fields = _dump_non_default_fields(column_map)
    settings = {"format": ColumnMap().format} | {
        key: value for key, value in fields.items() if not isinstance(value, dict)
    }
    setting_comments = [f"{key} = {value}" for key, value in SUGGESTED_SETTINGS.items() if key not in settings]
    sections = [_format_section(settings, setting_comments)]

    headers_by_name: dict[str, Any] = dict(column_map.columns)
    for name, indices in parsed.column_indices.items():
        headers = [parsed.table.headers[index] for index in indices]
        headers_by_name[name] = headers if len(headers) > 1 else headers[0]
    # No column name is suggested for an unused header, because accepting a wrong guess would corrupt the results.
    header_comments = [f"… = {quote_string(parsed.table.headers[index])}" for index in parsed.unused_column_indices]
    sections.append(_format_section({"columns": headers_by_name}, header_comments))

    code_comments = {
        cells.column.name: _build_code_comments(cells)
        for cells in parsed.invalid_cells
        if cells.is_unparseable and cells.column.kind != "date"
    }
    for name in dict.fromkeys([*column_map.values, *code_comments]):
        codes = column_map.values.get(name, {})
        sections.append(_format_section({"values": {name: codes}}, code_comments.get(name, ())))

    sections += [_format_section({key: fields[key]}) for key in ("codes", "keep", "predictors") if key in fields]
    return f"# {_(DRAFT_TITLE)}\n" + "\n".join(sections)
