"""Creation of a reader study: every case is predicted in advance and assigned to the readers."""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from tbmodel.errors import InputError, format_parameter, validate_range
from tbmodel.language import ENGLISH, N_, _, speaking
from tbmodel.storage.files import write_atomically
from tbmodel.xray.artifacts import SiteCalibration
from tbmodel.xray.ensemble import Ensemble, ImagePrediction
from tbmodel.xray.imaging.loader import load_image
from tbmodel.xray.imaging.rendering import encode_heat_map_uri, encode_image_uri
from tbmodel.xray.interpretation import interpret_prediction
from tbmodel.xray.manifest import Manifest
from tbmodel.xray.reader_study.design import assign_cases
from tbmodel.xray.reader_study.store import DATABASE_FILENAME, SCHEMA_SQL, format_reader_id, normalise_access_code
from tbmodel.xray.schema import COVARIATES

MAX_READERS = 200
MAX_CASES = 1000
DISPLAY_SIDE_LENGTH = 1400  # readers need a higher resolution than the model
_ACCESS_CODE_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"


class _CaseRecord(NamedTuple):
    """A row of the `cases` table, in column order."""

    manifest_row: int
    image_id: str
    has_tb: bool
    is_predicted_positive: bool
    category: str
    covariates_json: str
    heat_map_uri: str
    image_uri: str


def _generate_access_code() -> str:
    """Return three hyphen-separated groups of four cryptographically random characters."""
    groups = ["".join(secrets.choice(_ACCESS_CODE_ALPHABET) for _character in range(4)) for _group in range(3)]
    return "-".join(groups)


def _serialise_covariates(covariates: np.ndarray) -> str:
    """Return a JSON object of English label -> display text, for the covariates that are not missing."""
    text_by_label = {}
    for column, value in zip(COVARIATES, covariates, strict=True):
        if not np.isnan(value):
            text_by_label[column.label] = column.levels[int(value)] if column.levels else f"{value:g} {column.unit}"
    return json.dumps(text_by_label)


def _build_case_records(
    manifest: Manifest, ensemble: Ensemble, site: SiteCalibration | None, notify: Callable[[str], None]
) -> Iterator[_CaseRecord]:
    """Yield a record for each accepted image, and call `notify` for each rejected one."""
    for row, result in enumerate(ensemble.predict_manifest_rows(manifest, range(len(manifest.ids)))):
        image_path = manifest.image_paths[row]
        if not isinstance(result, ImagePrediction):
            notify(_("Left out %(image)s: %(reason)s") % {"image": image_path.name, "reason": result})
            continue
        with speaking(ENGLISH):  # the category is stored as a gettext key, which each reader's page translates
            interpretation = interpret_prediction(result, ensemble.model, site)
        yield _CaseRecord(
            manifest_row=row,
            image_id=manifest.ids[row],
            has_tb=bool(manifest.has_tb[row]),
            is_predicted_positive=bool(interpretation.is_positive),
            category=interpretation.category,
            covariates_json=_serialise_covariates(manifest.covariates[row]),
            heat_map_uri=encode_heat_map_uri(result.heat_map),
            image_uri=encode_image_uri(load_image(image_path, DISPLAY_SIDE_LENGTH).pixels),
        )


def _validate_study_options(manifest: Manifest, reader_count: int, seed: int, output_directory: Path) -> None:
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        message = _("%(path)s is not empty, and a study is never overwritten. Choose another %(parameter)s.")
        raise InputError(message % {"path": output_directory, "parameter": format_parameter("out")})
    validate_range("readers", reader_count, 1, MAX_READERS)
    validate_range("seed", seed, 0)
    case_count = len(manifest.ids)
    if case_count > MAX_CASES:
        message = _("The number of cases in the manifest must be at most %(limit)d; got %(count)d.")
        raise InputError(message % {"limit": MAX_CASES, "count": case_count})
    if len(set(manifest.ids)) < case_count:
        raise InputError(_("Each case needs an id of its own."))


def _build_database(cases: list[_CaseRecord], access_codes: list[str], metadata: dict[str, str], seed: int) -> bytes:
    """Return a serialised SQLite database with the cases, the readers and their unanswered readings."""
    has_tb = np.array([case.has_tb for case in cases])
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(SCHEMA_SQL)
        database.executemany("INSERT INTO about VALUES (?, ?)", metadata.items())
        reader_rows = enumerate(map(normalise_access_code, access_codes), start=1)
        database.executemany("INSERT INTO readers VALUES (?, ?)", reader_rows)
        database.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?, ?, ?)", cases)
        for reader, (case_order, is_assisted) in enumerate(assign_cases(has_tb, len(access_codes), seed), start=1):
            reading_rows = [
                (reader, position, cases[case_index].manifest_row, bool(is_assisted[case_index]))
                for position, case_index in enumerate(case_order, start=1)
            ]
            database.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, NULL, NULL)", reading_rows)
        database.commit()
        return database.serialize()


def create_study(
    manifest: Manifest,
    ensemble: Ensemble,
    site: SiteCalibration | None,
    reader_count: int,
    seed: int,
    output_directory: Path,
    notify: Callable[[str], None],
) -> pd.DataFrame:
    """Write a study's database and codes.csv to `output_directory`, and return the table of access codes.

    Raises InputError if the directory is not empty, since it may contain answers, or if a limit is violated.
    """
    _validate_study_options(manifest, reader_count, seed, output_directory)
    cases = list(_build_case_records(manifest, ensemble, site, notify))
    tb_count = len([case for case in cases if case.has_tb])
    if min(tb_count, len(cases) - tb_count) < 2:
        raise InputError(_("A study needs two or more readable cases with TB, and two without."))
    access_codes = [_generate_access_code() for _reader in range(reader_count)]
    metadata = {
        N_("Model"): ensemble.model.version,
        N_("Threshold"): site.name if site else N_("score of 50"),
        N_("Seed"): str(seed),
    }
    database_bytes = _build_database(cases, access_codes, metadata, seed)
    output_directory.mkdir(parents=True, exist_ok=True)
    output_directory.chmod(0o700)  # it contains the images, the reference labels and the access codes
    write_atomically(output_directory / DATABASE_FILENAME, database_bytes)
    reader_ids = [format_reader_id(reader) for reader in range(1, reader_count + 1)]
    code_table = pd.DataFrame({"reader": reader_ids, "code": access_codes})
    write_atomically(output_directory / "codes.csv", code_table.to_csv(index=False).encode())
    return code_table
