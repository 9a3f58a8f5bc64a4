"""The column map: a TOML file that maps a programme's export to the standard columns."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from tbmodel.data.schema.columns import (
    REDEFINABLE_COLUMNS,
    STANDARD_COLUMNS_BY_NAME,
    YES_NO,
    Column,
)
from tbmodel.errors import InputError, format_validation_error
from tbmodel.language import _, format_count
from tbmodel.paths import COLUMN_MAPS_DIRECTORY
from tbmodel.storage.files import read_input_file
from tbmodel.storage.toml import parse_toml
from tbmodel.tables.text import normalise_name

MAX_MAP_BYTES = 1_000_000
WILDCARD_CODE = "*"  # in a table of codes, matches every code that is not listed


ReviewDecision = Literal["clear", "resistant", "susceptible", "hold"]


def is_result_column(name: str) -> bool:
    """Return whether `name` is a standard laboratory result column."""
    return name in STANDARD_COLUMNS_BY_NAME and STANDARD_COLUMNS_BY_NAME[name].kind == "result"


class ColumnMap(BaseModel):
    """Validated contents of a column map. Field names are the TOML keys that docs/formats.md documents."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    format: Literal[1, 2, 3] = 3  # formats 2 and 3 only add keys
    population: str = ""
    country: str = Field(default="", pattern=r"^([A-Z]{3})?$")  # ISO 3166 alpha-3 code
    source: str = ""
    simulated: bool = False
    sheet: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    outcome: Literal["any", "strict"] = "any"
    baseline_days: int = Field(default=30, ge=0, le=365)  # maximum delay from diagnosis to a baseline FLQ sample
    years: tuple[int, int] | None = None  # first and last year, for a register without dates
    optional: bool = False
    row_for_each_test: bool = False
    missing: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()  # neither read nor reviewed
    unread: tuple[str, ...] = ()  # not read; in a patient list, their values still need review
    join_on: str = ""  # the header of another sheet's patient identifier
    columns: dict[str, str | tuple[str, ...]] = {}
    values: dict[str, dict[str, str]] = {}
    codes: dict[str, dict[str, str]] = {}  # like `values` but keyed by header, for a result with several headers
    keep: dict[str, tuple[str, ...]] = {}
    predictors: dict[str, Column] = {}
    # By label and text. It holds patients' text, so it is never saved.
    review: dict[str, dict[str, ReviewDecision]] = Field(default={}, exclude=True, repr=False)

    @field_validator("predictors", mode="before")
    @classmethod
    def _apply_predictor_defaults(cls, declarations: Any) -> Any:
        """Default each predictor to a number if it has a `range`, and to a yes/no category otherwise."""
        if not isinstance(declarations, dict) or not all(isinstance(fields, dict) for fields in declarations.values()):
            return declarations
        predictors = {}
        for name, fields in declarations.items():
            defaults = {"kind": "number"} if "range" in fields else {"kind": "category", "levels": YES_NO}
            predictors[name] = {"name": name, "label": name, **defaults, **fields}
        return predictors

    @model_validator(mode="after")
    def _validate_predictors_and_headers(self) -> Self:
        for name, predictor in self.predictors.items():
            if name in STANDARD_COLUMNS_BY_NAME and STANDARD_COLUMNS_BY_NAME[name] not in REDEFINABLE_COLUMNS:
                raise ValueError(_("[predictors.%s] must not have the name of a standard column") % name)
            if predictor.kind not in ("number", "count", "category"):
                message = _("kind in [predictors.%(name)s] must be number, count or category; got %(kind)s")
                raise ValueError(message % {"name": name, "kind": predictor.kind})
        for name, headers in self.columns.items():
            accepts_list = name in ("id", "medicines", "allergies") or is_result_column(name)
            if not isinstance(headers, str) and not (accepts_list and headers):
                message = _(
                    "%(name)s in [columns] must be one header (only id and results accept a non-empty list); "
                    "got %(headers)s"
                )
                raise ValueError(message % {"name": name, "headers": list(headers)})
        return self

    @property
    def cleared_keys(self) -> set[str]:
        """Normalised names of the headers and sheets listed under `ignore` or `keep`, which need no review."""
        return {normalise_name(header) for header in (*self.ignore, *self.keep)}

    @property
    def unread_keys(self) -> set[str]:
        """Normalised names of the headers listed under `unread`."""
        return set(map(normalise_name, self.unread))

    @property
    def ignored_keys(self) -> set[str]:
        """Normalised names of the headers that are not parsed."""
        return self.cleared_keys | self.unread_keys

    @property
    def has_only_exclusions(self) -> bool:
        """Whether the map is the default one, apart from what it leaves out and what was reviewed."""
        return self.model_copy(update={"ignore": (), "unread": (), "review": {}}) == ColumnMap()

    def list_released_texts(self, label: str) -> set[str]:
        """Return the texts under `label` that a reviewer has cleared, or marked as a result."""
        return {text for text, decision in self.review.get(label, {}).items() if decision != "hold"}

    def get_codes(self, name: str, header: str = "") -> dict[str, str]:
        """Return the code-to-value table of column `name`, with the entries for `header` taking precedence."""
        column_codes = self.values.get(name, {})
        if header:
            for coded_header, header_codes in self.codes.items():
                if normalise_name(coded_header) == normalise_name(header):
                    return column_codes | header_codes
        return dict(column_codes)

    def get_headers(self, name: str) -> tuple[str, ...]:
        """Return the headers mapped to column `name`, or an empty tuple."""
        headers = self.columns.get(name, ())
        return (headers,) if isinstance(headers, str) else headers


ColumnMapSource = str | Path | ColumnMap | dict[str, Any] | None


def quote_string(text: str) -> str:
    """Format `text` as a double-quoted TOML string."""
    return json.dumps(text, ensure_ascii=False)


def _validate_column_map(fields: dict[str, Any], source_name: str) -> ColumnMap:
    try:
        return ColumnMap.model_validate(fields)
    except ValidationError as error:
        message = _("%(name)s cannot be used. %(faults)s")
        raise InputError(message % {"name": source_name, "faults": f"{format_validation_error(error)}."}) from None


def parse_column_map(content: bytes, name: str = "") -> ColumnMap:
    """Parse TOML `content` into a column map. `name` identifies the file in error messages.

    Raises `InputError` if `content` exceeds `MAX_MAP_BYTES`, is not UTF-8 TOML, or has an invalid key or value.
    """
    name = name or _("The column map")
    if len(content) > MAX_MAP_BYTES:
        message = _("%(name)s exceeds the column map size limit of %(limit)s bytes.")
        raise InputError(message % {"name": name, "limit": format_count(MAX_MAP_BYTES)})
    return _validate_column_map(parse_toml(content, name), name)


def load_column_map(source: ColumnMapSource, ignore: str | Sequence[str] = ()) -> ColumnMap:
    """Load a column map from a path, the name of a shipped map, or a dict of its keys. None gives the default map.

    The headers in `ignore` are added to the map's. Raises `InputError` if the map does not exist or is invalid.
    """
    if ignore:
        column_map = load_column_map(source)
        headers = (ignore,) if isinstance(ignore, str) else ignore
        return column_map.model_copy(update={"ignore": (*column_map.ignore, *headers)})
    if source is None:
        return ColumnMap()
    if isinstance(source, ColumnMap):
        return source
    if isinstance(source, dict):
        return _validate_column_map(source, _("The column map"))
    shipped_paths = {path.stem: path for path in sorted(COLUMN_MAPS_DIRECTORY.glob("*.toml"))}
    path = Path(source) if Path(source).is_file() else shipped_paths.get(str(source))
    if path is None:
        message = _("There is no column map at %(path)s. The shipped maps are %(names)s.")
        raise InputError(message % {"path": source, "names": ", ".join(shipped_paths)})
    return parse_column_map(read_input_file(path, MAX_MAP_BYTES + 1), path.name)
