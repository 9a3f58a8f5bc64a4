"""SQLite storage of a reader study. Each answer is committed before the next case is shown."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tbmodel.errors import BundleError
from tbmodel.language import _, localize_separators

DATABASE_FILENAME = "reader-study.sqlite"
FORMAT_VERSION = 1
SCHEMA_SQL = f"""
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE about (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE readers (reader INTEGER PRIMARY KEY, code TEXT UNIQUE NOT NULL);
CREATE TABLE cases (
    number INTEGER PRIMARY KEY, name TEXT NOT NULL, tb INTEGER NOT NULL, algorithm INTEGER NOT NULL,
    category TEXT NOT NULL, covariates TEXT NOT NULL, heat TEXT NOT NULL, picture TEXT NOT NULL
);
CREATE TABLE readings (
    reader INTEGER NOT NULL REFERENCES readers, position INTEGER NOT NULL, number INTEGER NOT NULL REFERENCES cases,
    assisted INTEGER NOT NULL, answer INTEGER, answered_at TEXT, PRIMARY KEY (reader, position)
);
"""


class ReaderCase(NamedTuple):
    """The data sent to a reader's page. It excludes the reference label and the file name, to keep readers blinded."""

    position: int  # one-based, in this reader's order
    total: int
    covariates: dict[str, str]  # in English, as stored
    image_uri: str
    category: str | None  # None unless the case is assisted
    heat_map_uri: str | None  # None unless the case is assisted

    @property
    def localised_covariates(self) -> dict[str, str]:
        """The covariate labels and values in the current language."""
        return {_(label): _localise_value(value) for label, value in self.covariates.items()}


def _localise_value(value: str) -> str:
    """Translate a stored covariate value, which is either a categorical level or a number followed by its unit."""
    number, _separator, unit = value.partition(" ")
    return f"{localize_separators(number)} {_(unit)}" if number[:1].isdigit() else _(value)


def normalise_access_code(code: str) -> str:
    """Return `code` in upper case, without non-alphanumeric characters."""
    return "".join(filter(str.isalnum, code)).upper()


def format_reader_id(reader: int) -> str:
    """Return the language-independent identifier of reader number `reader`, as written to CSV files."""
    return f"Reader {reader}"


class ReaderStudyStore:
    """The database in a study's directory. Raises BundleError if it is missing, unreadable or of another format."""

    def __init__(self, directory: Path) -> None:
        self.path = directory / DATABASE_FILENAME
        if not self.path.is_file():
            message = _("There is no reader study in %s. Make one with tbmodel xray setup-readers.")
            raise BundleError(message % directory)
        with self._open_transaction() as database:
            (format_version,) = database.execute("PRAGMA user_version").fetchone()
        if format_version != FORMAT_VERSION:
            message = _("The reader study in %(folder)s is not of format %(format)d. Upgrade tbmodel.")
            raise BundleError(message % {"folder": directory, "format": FORMAT_VERSION})

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a new connection that commits and closes on exit. Convert database errors to BundleError."""
        try:
            with closing(sqlite3.connect(self.path, timeout=30)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            message = _("The reader study cannot be read or saved (%s). Tell the organiser.")
            raise BundleError(message % error) from None

    def find_reader(self, code: str) -> int | None:
        """Return the number of the reader with access `code`, or None."""
        with self._open_transaction() as database:
            row = database.execute(
                "SELECT reader FROM readers WHERE code = ?", [normalise_access_code(code)]
            ).fetchone()
        return row[0] if row else None

    def get_next_case(self, reader: int) -> ReaderCase | None:
        """Return the first unanswered case of `reader`, or None if all are answered."""
        query = """
            SELECT position, (SELECT count(*) FROM readings WHERE reader = :reader), covariates, picture,
                   iif(assisted, category, NULL), iif(assisted, heat, NULL)
            FROM readings JOIN cases USING (number) WHERE reader = :reader AND answer IS NULL ORDER BY position LIMIT 1
        """
        with self._open_transaction() as database:
            row = database.execute(query, {"reader": reader}).fetchone()
        if row is None:
            return None
        position, case_count, covariates_json, image_uri, category, heat_map_uri = row
        return ReaderCase(position, case_count, json.loads(covariates_json), image_uri, category, heat_map_uri)

    def save_answer(self, reader: int, position: int, has_tb: bool) -> bool:
        """Save `has_tb` unless the case is already answered, and return the stored answer.

        The first write wins, so a second tab or a double click changes nothing.
        """
        with self._open_transaction() as database:
            database.execute(
                "UPDATE readings SET answer = ?, answered_at = datetime('now') "
                "WHERE reader = ? AND position = ? AND answer IS NULL",
                [has_tb, reader, position],
            )
            query = "SELECT answer FROM readings WHERE reader = ? AND position = ?"
            (stored_answer,) = database.execute(query, [reader, position]).fetchone()
        return bool(stored_answer)

    def get_metadata(self) -> dict[str, str]:
        """Return the study's model version, threshold name and seed, by English label."""
        with self._open_transaction() as database:
            return dict(database.execute("SELECT key, value FROM about"))

    def get_reader_numbers(self) -> dict[str, int]:
        """Return each reader's number, by the identifier that `get_readings` uses."""
        with self._open_transaction() as database:
            return {format_reader_id(reader): reader for (reader,) in database.execute("SELECT reader FROM readers")}

    def get_readings(self) -> pd.DataFrame:
        """Return one row per assigned reading, in the columns of an answer table. `answer` is NaN if unanswered."""
        query = """
            SELECT reader, name AS "case", tb, assisted, answer, algorithm
            FROM readings JOIN cases USING (number) ORDER BY reader, position
        """
        with self._open_transaction() as database:
            readings = pd.read_sql(query, database)
        readings["reader"] = readings["reader"].map(format_reader_id)
        return readings.astype({"answer": float})
