"""Parsing of image manifests. Labels come from their columns only, never from a file name or an id."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tbmodel.data.parsing.notices import build_skipped_input_notices
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.patient_ids import assign_patient_indices
from tbmodel.data.readers.strict_table import read_strict_table
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import Schema
from tbmodel.errors import InputError
from tbmodel.language import _, ngettext
from tbmodel.xray.schema import COVARIATES, FINDINGS, LUNG_BOX_COLUMNS, OTHER_DISEASE_COLUMN, TB_COLUMN, TEXT_COLUMNS

Polygon = list[tuple[float, float]]

_MANIFEST_COLUMNS = (*TEXT_COLUMNS, TB_COLUMN, OTHER_DISEASE_COLUMN, *COVARIATES, *FINDINGS, *LUNG_BOX_COLUMNS)


@dataclass(frozen=True)
class Manifest:
    """Labelled images. Every field but `notices` has one row per image; NaN is a missing value."""

    ids: list[str]
    image_paths: list[Path]
    patient_ids: np.ndarray
    has_tb: np.ndarray
    has_other_disease: np.ndarray
    covariates: np.ndarray  # shape (n_images, len(COVARIATES))
    findings: np.ndarray  # shape (n_images, len(FINDINGS))
    lung_boxes: np.ndarray  # shape (n_images, 4): left, top, right, bottom
    notices: list[str]
    outlines: list[list[Polygon] | None] | None = None  # an entry is None if that image is not annotated


def _stack_columns(parsed_table: ParsedTable, schema: Schema) -> np.ndarray:
    return np.column_stack([parsed_table.get_values(column.name) for column in schema])


def parse_covariates(values: Mapping[str, object]) -> np.ndarray:
    """Parse one patient's covariates as manifest cells, to a vector in the order of `COVARIATES`.

    Raises InputError for an unknown name or an invalid value.
    """
    table = pd.DataFrame([{"id": "1", **values}])
    parsed_table = read_strict_table(table, (*TEXT_COLUMNS, *COVARIATES), (), ColumnMap(decimal="."))
    if parsed_table.unused_column_indices:
        raise InputError(_("The covariates are %s.") % ", ".join(column.name for column in COVARIATES))
    if parsed_table.invalid_cells:
        column = parsed_table.invalid_cells[0].column
        minimum, maximum = column.range or (0, 0)
        message = _("%(label)s must be from %(low)g to %(high)g %(unit)s.")
        raise InputError(message % {"label": _(column.label), "low": minimum, "high": maximum, "unit": _(column.unit)})
    return _stack_columns(parsed_table, COVARIATES)[0]


def _resolve_image_paths(names: pd.Series, manifest_path: Path) -> list[Path]:
    """Resolve `names` against the manifest's directory. Raise InputError for a missing or duplicated image."""
    paths = [manifest_path.parent / name.replace("\\", "/") for name in names]
    missing_rows = [row for row, path in zip(names.index, paths, strict=True) if not path.is_file()]
    if missing_rows:
        message = ngettext(
            "%(count)d image of %(file)s is not found, in row %(row)d: %(image)s.",
            "%(count)d images of %(file)s are not found, the first in row %(row)d: %(image)s.",
            len(missing_rows),
        )
        first_row = missing_rows[0]
        raise InputError(
            message
            % {"count": len(missing_rows), "file": manifest_path.name, "row": first_row, "image": names[first_row]}
        )
    is_duplicate = names.duplicated()
    if is_duplicate.any():
        message = _("Row %(row)d of %(file)s lists an image for the second time.")
        raise InputError(message % {"row": is_duplicate.idxmax(), "file": manifest_path.name})
    return paths


def _build_notices(parsed_table: ParsedTable) -> list[str]:
    """Return notices on invalid cells, optional columns that are present, and skipped input."""
    notices = [" ".join([cells.describe(), _("Taken as unknown.")]) for cells in parsed_table.invalid_cells]
    optional_names = [column.name for column in (*COVARIATES, *FINDINGS) if column.name in parsed_table.column_indices]
    if optional_names:
        notices.append(_("Covariates and findings: %s.") % ", ".join(optional_names))
    else:
        notices.append(_("Covariates and findings: none."))
    notices += build_skipped_input_notices(parsed_table)
    if "patient" not in parsed_table.column_indices:
        notices.append(_("There is no patient column, so each image is taken as a patient of its own."))
    return notices


def read_manifest(path: Path, column_map: ColumnMap) -> Manifest:
    """Read the manifest at `path`, whose image paths are relative to it. Raise InputError if it is invalid."""
    parsed_table = read_strict_table(path, _MANIFEST_COLUMNS, ("image", "tb"), column_map)
    id_column = "id" if "id" in parsed_table.column_indices else "image"
    return Manifest(
        ids=parsed_table.get_text(id_column).tolist(),
        image_paths=_resolve_image_paths(parsed_table.get_text("image"), path),
        patient_ids=assign_patient_indices(parsed_table.get_text("patient")),
        has_tb=parsed_table.values["tb"] == 1,
        has_other_disease=parsed_table.get_values(OTHER_DISEASE_COLUMN.name) == 1,
        covariates=_stack_columns(parsed_table, COVARIATES),
        findings=_stack_columns(parsed_table, FINDINGS),
        lung_boxes=_stack_columns(parsed_table, LUNG_BOX_COLUMNS),
        notices=_build_notices(parsed_table),
    )
