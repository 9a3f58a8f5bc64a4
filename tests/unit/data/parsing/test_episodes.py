"""Grouping of rows into patients and episodes."""

import pandas as pd
import pytest

from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap
from tests.support.registers import build_dataset, parse_cohort


def test_duplicate_rows_without_ids_merge_only_if_chance_cannot_explain_them(register):
    triplicated = pd.concat([register.drop(columns="id")] * 3)
    assert read_cohort(triplicated, ColumnMap()).flow.distinct_patients == 540
    assert read_cohort(triplicated[["age", "sex", "flq"]], ColumnMap()).flow.distinct_patients == 1620


@pytest.mark.parametrize("layout", ["repeated", "susceptible first", "separate results", "predictors on one row"])
def test_row_per_specimen_gives_same_dataset_as_row_per_patient(register, layout):
    resistant_rows = register[register.flq == "R"]
    tables = {
        "repeated": [register, resistant_rows, resistant_rows.assign(age=resistant_rows.age - 1)],
        "susceptible first": [resistant_rows.assign(flq="S"), register, resistant_rows.assign(flq="contaminated")],
        "separate results": [register.drop(columns="flq"), register[["id", "flq"]]],
        "predictors on one row": [register[["id", "xpert_rif", "flq"]], register.drop(columns=["xpert_rif", "flq"])],
    }[layout]
    cohort = read_cohort(pd.concat(tables), ColumnMap())
    assert cohort.dataset.fingerprint == build_dataset(register).fingerprint
    assert cohort.districts.notna().all()
    assert cohort.flow.used == 540
    assert cohort.flow.read - cohort.flow.repeated == 540


def test_results_do_not_propagate_across_episodes_or_from_excluded_rows():
    text = "id,age,year,kind,flq\n1,30,2020,a,S\n1,30,2020,a,S\n1,34,2024,a,R\n2,50,2024,a,S\n2,50,2024,b,R\n"
    cohort = parse_cohort(text, '[keep]\nkind = ["a"]')
    assert cohort.dataset.is_resistant.tolist() == [False, True, False]
    assert cohort.flow.distinct_patients == 2


def test_specimens_merge_within_each_episode_even_without_repeated_xpert():
    rows = ["1,new,R,S"] * 2 + ["1,relapse,R,R"] * 3 + ["2,new,R,S", "2,new,not done,R"]
    cohort = parse_cohort("id,treatment_history,xpert_rif,flq\n" + "\n".join(rows))
    assert cohort.dataset.is_resistant.tolist() == [False, True, True]


def test_component_of_composite_id_is_also_parsed_as_a_column():
    cohort = parse_cohort("id,year,flq\n1,2023,R\n1,2024,S\n", '[columns]\nid = ["id", "year"]')
    assert cohort.dataset.diagnosis_year.tolist() == [2023, 2024]
    assert cohort.flow.distinct_patients == 2
