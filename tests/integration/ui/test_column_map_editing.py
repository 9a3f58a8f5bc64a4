"""Tests of the sequences of edits that the column map editor applies."""

import io

import numpy as np
import pandas as pd
import pytest

from tbmodel.data.cohort.cohort import assemble_cohort
from tbmodel.data.mapping.draft import to_toml
from tbmodel.data.mapping.edits import assign_code, assign_role
from tbmodel.data.mapping.matching import ROLE_CUSTOM_PREDICTOR, ROLE_IGNORED, ROLE_UNMAPPED
from tbmodel.data.readers.upload import match_file
from tbmodel.data.schema.column_map import ColumnMap, parse_column_map
from tbmodel.errors import InputError
from tbmodel.reporting.model.mapping_view import build_role_options
from tbmodel.tables.reader import Upload
from tests.support.exports import DRUG_BY_TEST_HEADER, write_russian_export
from tests.support.registers import build_dataset

RESULT_CODES = {"1": "resistant", "2": "susceptible"}


class MappingSession:
    """An upload whose matching and cohort are recomputed after each edit, as on the page."""

    def __init__(self, upload, column_map=None):
        self.upload = upload
        self.set_column_map(column_map or ColumnMap())

    @classmethod
    def from_csv(cls, text, column_map=None):
        return cls(Upload("register.csv", text.encode()), column_map)

    def set_column_map(self, column_map):
        self.matching = match_file(self.upload, column_map, (), is_list=False)
        self.matches = {match.header: match for match in self.matching.matches}
        self.cohort = assemble_cohort(self.matching.parsed, column_map)

    def map_column(self, header, role=None, codes=None):
        """Assign `role` to the column `header`, then map each raw value in `codes` to its standard value."""
        if role:
            self.set_column_map(assign_role(self.matching, self.matches[header], role))
        for raw_value, mapped_value in (codes or {}).items():
            code = next(code for code in self.matches[header].codes if code.raw_value == raw_value)
            self.set_column_map(assign_code(self.matching.column_map, code, mapped_value))

    def reload_from_toml(self):
        """Return a new session on the same upload, with the column map serialized to TOML and parsed again."""
        toml_text = to_toml(self.matching.column_map)
        return MappingSession(self.upload, parse_column_map(toml_text.encode()))


def test_saved_map_reads_export_as_clean_register(tmp_path):
    export_path = tmp_path / "export.xlsx"
    clean_register = write_russian_export(export_path, 400)
    session = MappingSession(Upload(export_path.name, export_path.read_bytes()))
    assert [session.matches[header].role for header in DRUG_BY_TEST_HEADER] == [ROLE_UNMAPPED] * 3
    session.map_column("Пол", codes={"1": "male", "2": "female"})
    session.map_column("Лечился раньше", "previously_treated", {"1": "yes", "2": "no"})
    session.map_column("Судимость", "incarcerated")
    for header, drug in zip(DRUG_BY_TEST_HEADER, ("lfx", "mfx", "ofx"), strict=True):
        session.map_column(header, drug, RESULT_CODES)
    reloaded_session = session.reload_from_toml()
    dataset = reloaded_session.cohort.require_valid().dataset
    assert reloaded_session.matching.unresolved_count == 0
    assert dataset.fingerprint == build_dataset(clean_register, dataset.schema).fingerprint


def test_assign_code_leaves_other_safeguard_code_unresolved():
    session = MappingSession.from_csv("age,prior_flq,flq\n30,1,R\n40,2,S")
    session.map_column("prior_flq", codes={"2": "yes"})
    assert session.matching.unresolved_count == 1
    assert session.cohort.problems


def test_columns_with_same_role_have_independent_codes():
    session = MappingSession.from_csv("age,flq,A,B\n30,R,,\n40,,2,1\n50,,,2\n60,,1,")
    session.map_column("A", "flq", RESULT_CODES)
    session.map_column("B", "flq")
    assert session.matching.unresolved_count == 2
    session.map_column("B", codes={"1": "susceptible", "2": "resistant"})
    dataset = session.reload_from_toml().cohort.require_valid().dataset
    assert dataset.is_resistant.tolist() == [True, False, True, True]


def test_result_column_on_second_sheet_can_be_mapped():
    patients = pd.DataFrame({"Cod": ["a1", "a2", "a3"], "age": [30, 40, 50], "Essai 1": ["", "", "1"]})
    lab_results = pd.DataFrame({"Cod": ["a2", "a1"], "Essai 2": [1, 2]})
    stream = io.BytesIO()
    with pd.ExcelWriter(stream) as writer:
        patients.to_excel(writer, sheet_name="Patients", index=False)
        lab_results.to_excel(writer, sheet_name="Labo", index=False)
    session = MappingSession(Upload("two.xlsx", stream.getvalue()))
    session.set_column_map(assign_role(session.matching, session.matching.matches[0], "id"))
    session.map_column("Essai 1", "lfx", {"1": "susceptible"})
    assert "lfx" in build_role_options(session.matching, session.matches["Essai 2"], allow_extra_predictor=True)
    session.map_column("Essai 2", "lfx", RESULT_CODES)
    assert session.matching.unresolved_count == 0
    assert session.cohort.require_valid().dataset.is_resistant.tolist() == [False, True, False]


def test_column_with_blank_or_duplicate_header_cannot_be_assigned_role():
    matching = MappingSession.from_csv("age,flq,Room,,Room\n30,R,1,2,3").matching
    for match in matching.matches[2:]:
        assert set(build_role_options(matching, match, allow_extra_predictor=True)) <= {ROLE_UNMAPPED, ROLE_IGNORED}


def test_custom_predictor_treats_999_as_missing_and_accepts_new_level(register):
    row_indices = np.arange(len(register))
    weights = np.where(row_indices % 10, 40 + row_indices % 50, 999)
    table = register[["age", "flq"]].assign(Poids=weights, Site=["A", "B"] * 270)
    session = MappingSession.from_csv(table.to_csv(index=False))
    session.map_column("Poids", ROLE_CUSTOM_PREDICTOR)
    session.map_column("Site", ROLE_CUSTOM_PREDICTOR)
    assert np.nanmax(session.cohort.dataset.features[:, 1]) == 89

    updated_table = table.assign(Site=["A", "B", "D"] * 180)
    updated_session = MappingSession.from_csv(updated_table.to_csv(index=False), session.matching.column_map)
    updated_session.map_column("Site", codes={"D": "D"})
    assert updated_session.cohort.require_valid().dataset.schema[2].levels == ("A", "B", "D")


def test_all_ambiguity_types_are_reported_together_and_resolvable():
    text = "age,sex,gender,remark,dob,diagnosis_date,flq\n,1,m,pre-XDR,01/02/1980,03/04/2020,S\n30,2,f,,,,R"
    session = MappingSession.from_csv(text)
    assert {match.header for match in session.matching.matches if match.is_unresolved} == {"sex", "gender", "remark"}
    assert session.matching.ambiguous_map_keys == {"date_order"}
    session.map_column("sex", ROLE_IGNORED)
    session.map_column("remark", ROLE_IGNORED)
    session.set_column_map(session.matching.column_map.model_copy(update={"date_order": "day-first"}))
    assert session.matching.unresolved_count == 0
    assert session.cohort.problems == []


def test_custom_predictor_kind_is_inferred_from_values(register):
    row_indices = np.arange(len(register))
    custom_columns = {
        "ВИЧ": np.where(row_indices % 3, "нет", "да"),
        "BMI kg": 15 + row_indices % 90 / 7,
        "Ward": row_indices % 3,
        "Who": [f"Name {index}" for index in row_indices],
    }
    table = register[["age", "flq"]].assign(**custom_columns)
    session = MappingSession.from_csv(table.to_csv(index=False))
    for header in ("ВИЧ", "BMI kg", "Ward"):
        session.map_column(header, ROLE_CUSTOM_PREDICTOR)
    custom_schema = session.cohort.require_valid().dataset.schema[1:]
    kinds = {column.label: column.levels or column.kind for column in custom_schema}
    assert kinds == {"ВИЧ": ("no", "yes"), "BMI kg": "number", "Ward": ("0", "1", "2")}
    column_map = session.matching.column_map
    assert parse_column_map(to_toml(column_map).encode()) == column_map
    with pytest.raises(InputError, match="cannot be a predictor"):
        session.map_column("Who", ROLE_CUSTOM_PREDICTOR)
    session.map_column("Ward", ROLE_IGNORED)
    assert len(session.cohort.require_valid().dataset.schema) == 3


def test_code_is_read_only_if_the_editor_shows_its_meaning():
    session = MappingSession.from_csv("id,homeless,flq\nA,0,R\nB,1,S\nC,2,S")
    session.map_column("homeless", codes={"2": "no"})
    assert [code.mapped_value for code in session.matches["homeless"].codes] == [None, "yes", "no"]
    np.testing.assert_array_equal(session.matching.parsed.values["homeless"], [np.nan, 1, 0])


def test_level_that_a_model_lacks_is_unknown():
    model_column = ColumnMap(predictors={"clinic": {"levels": ["north", "south"]}}).predictors["clinic"]
    column_map = ColumnMap(predictors={"clinic": {"levels": ["north", "south", "east"]}})
    upload = Upload("register.csv", b"id,clinic,flq\nA,south,R\nB,east,S")
    parsed = match_file(upload, column_map, (model_column,), is_list=False).parsed
    assert not parsed.invalid_cells
    np.testing.assert_array_equal(parsed.values["clinic"], [1, np.nan])
