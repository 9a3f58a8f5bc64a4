"""The shipped column maps for research datasets."""

import pytest

import tbmodel
from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import load_column_map
from tests.support.registers import make_csv_upload


@pytest.mark.parametrize(
    ("path", "map_name", "used_count", "resistant_count", "excluded_count"),
    [
        ("moldova/tbl_WGS_allRR.csv", "moldova", 674, 189, 0),
        ("cryptic/derived_cryptic_rr_flq.csv", "cryptic", 6992, 3085, 246),
    ],
)
def test_shipped_map_parses_real_register(data_directory, path, map_name, used_count, resistant_count, excluded_count):
    flow = read_cohort(data_directory / path, load_column_map(map_name)).flow
    assert flow.used == used_count
    assert flow.resistant == resistant_count
    assert flow.read - flow.distinct_patients == excluded_count


def test_you2022_map_parses_synthetic_rows():
    header = (
        "Age,Residence,Sex,Family_size,Family_size18,Occupation,Education,Living_condition,Outside_moldova,Homeless,"
        "Money_assistance,Incarceration,Urban,TB_main_location,TB_type,Microscopy,Xpert,Xpert_RIF,"
        "OFX_LJ,OFX_MGIT,LFX_LJ,LFX_MGIT,MFX_LJ,MFX_MGIT"
    )
    rows = [
        "40,North,2,3,1,5,5,1,1,0,0,0,1,1,21,1,1,1,5,1,5,5,5,5",
        "50,South,1,missing,0,1,2,0,0,1,1,1,0,3,1,2,1,1,2,5,5,5,5,missing",
        "50,South,1,2,0,1,2,0,0,1,1,1,0,3,1,5,1,1,5,5,5,5,5,5",
        "50,South,1,2,0,1,2,0,0,1,1,1,0,3,1,5,2,1,1,5,5,5,5,5",
    ]
    cohort = tbmodel.check(make_csv_upload("\n".join([header, *rows])), "you2022").cohort
    expected_flow = {"used": 2, "resistant": 1, "no_flq_result": 1, "not_rr_tb": 1}
    assert cohort.flow.model_dump(include=set(expected_flow)) == expected_flow
    first_row_levels = {
        column.name: column.levels[int(code)]
        for column, code in zip(cohort.dataset.schema, cohort.dataset.features[0], strict=True)
        if column.levels
    }
    expected_levels = {
        "sex": "female",
        "district": "North",
        "residence": "urban",
        "education": "none",
        "treatment_history": "relapse",
    }
    assert first_row_levels.items() >= expected_levels.items()
