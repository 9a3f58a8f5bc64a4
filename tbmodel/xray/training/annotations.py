"""Radiologists' findings and lesion outlines, in the file formats of the National Library of Medicine (NLM)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from tbmodel.data.readers.strict_table import read_strict_table
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import Column
from tbmodel.errors import InputError, format_validation_error
from tbmodel.language import _
from tbmodel.storage.files import read_input_file
from tbmodel.xray.manifest import Manifest, Polygon
from tbmodel.xray.schema import FINDINGS, NLM_FINDINGS, TEXT_COLUMNS


def add_nlm_findings(manifest: Manifest, path: Path) -> Manifest:
    """Return `manifest` with findings from NLM's table of counts at `path`, joined on id.

    The table lists TB images only, so an unlisted image is negative without TB and unlabelled with TB. Raises
    InputError if no id matches.
    """
    count_names = [name for names in NLM_FINDINGS.values() for name in names]
    count_columns = [Column(name=name, kind="count", label=name, range=(0, 1000)) for name in count_names]
    parsed_table = read_strict_table(path, (TEXT_COLUMNS[0], *count_columns), ("id", *count_names), ColumnMap())
    row_by_id = {image_id: row for row, image_id in enumerate(parsed_table.get_text("id"))}
    rows = np.array([row_by_id.get(image_id, -1) for image_id in manifest.ids])
    is_listed = rows >= 0
    if not is_listed.any():
        raise InputError(_("No id in %s is in the manifest.") % path.name)
    default_labels = np.where(manifest.has_tb, np.nan, 0)
    findings = manifest.findings.copy()
    for column_index, column in enumerate(FINDINGS):
        if column.name in NLM_FINDINGS:
            is_present = np.any([parsed_table.values[name] > 0 for name in NLM_FINDINGS[column.name]], axis=0)
            findings[:, column_index] = np.where(is_listed, is_present[rows], default_labels)
    return replace(manifest, findings=findings)


class _Outline(BaseModel):
    polygon: Polygon


def add_outlines(manifest: Manifest, path: Path) -> Manifest:
    """Return `manifest` with lesion outlines from JSON: id -> a list of {"polygon": [[x, y], ...]}, in file pixels.

    An image without a polygon gets `[]` (no lesion) without TB and None (not annotated) with TB. Raises InputError if
    the file is invalid or no id matches.
    """
    text = read_input_file(path).decode("utf-8-sig", "replace")
    try:
        outlines_by_id = TypeAdapter(dict[str, list[_Outline]]).validate_json(text)
    except ValidationError as error:
        message = _("%(file)s is not a file of outlines. %(reason)s.")
        raise InputError(message % {"file": path.name, "reason": format_validation_error(error)}) from None
    outlines: list[list[Polygon] | None] = []
    for image_id, has_tb in zip(manifest.ids, manifest.has_tb, strict=True):
        polygons = [outline.polygon for outline in outlines_by_id.get(image_id, []) if len(outline.polygon) > 2]
        outlines.append(None if has_tb and not polygons else polygons)
    if not any(outlines):
        raise InputError(_("No id in %s is in the manifest.") % path.name)
    return replace(manifest, outlines=outlines)
