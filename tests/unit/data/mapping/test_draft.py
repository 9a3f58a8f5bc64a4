"""Drafting of column maps."""

import pytest

import tbmodel
from tbmodel.data.schema.column_map import load_column_map, parse_column_map
from tests.support.registers import make_csv_upload


def test_check_reports_all_problems_and_drafts_a_valid_map():
    report = tbmodel.check(make_csv_upload("Years old,sex,flq\n40,1,R\n50,2,maybe"))
    assert len(report.cohort.problems) == 2
    assert '# … = "Years old"' in report.draft
    assert '# "maybe" = ' in report.draft
    assert parse_column_map(report.draft.encode()).columns == {"sex": "sex", "flq": "flq"}


@pytest.mark.parametrize("map_name", ["you2022", "moldova"])
def test_draft_preserves_fields_of_original_map(map_name):
    fields = load_column_map(map_name).model_dump()
    fields["predictors"] = {"cd4 count": {"range": [0, 4000], "unit": "cells"}}
    draft = tbmodel.check(make_csv_upload("Xpert,age\n1,40\n"), fields).draft
    expected_fields = load_column_map(fields).model_dump(exclude={"columns"})
    assert parse_column_map(draft.encode()).model_dump(exclude={"columns"}) == expected_fields
