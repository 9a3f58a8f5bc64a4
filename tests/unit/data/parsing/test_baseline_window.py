"""Exclusion of FLQ samples that were not taken around diagnosis."""

import pandas as pd
import pytest

import tbmodel
from tbmodel.errors import InputError

DATED_RESULTS = pd.DataFrame(
    [
        ("A", "2024-03-01", "2024-03-31", "R"),
        ("B", "2024-03-01", "2024-04-01", "R"),
        ("C", "2024-03-01", "2024-03-02", "S"),
        ("C", "", "2024-09-02", "R"),
        ("D", "2024-03-01", "2022-03-02", "S"),
        ("E", "2024-03-01", "", "S"),
    ],
    columns=["id", "diagnosis_date", "flq_sample_date", "flq"],
).assign(age=40)


@pytest.mark.parametrize("layout", ["one table", "day first", "row per drug", "second sheet"])
def test_baseline_window_excludes_early_and_late_samples(layout, tmp_path):
    source = DATED_RESULTS
    if layout == "day first":
        source = DATED_RESULTS.replace(r"(\d+)-(\d+)-(\d+)", r"\3.\2.\1", regex=True)
    elif layout == "row per drug":
        source = DATED_RESULTS.rename(columns={"flq": "tested_result"}).assign(tested_drug="levofloxacin")
    elif layout == "second sheet":
        source = tmp_path / "register.xlsx"
        patients = DATED_RESULTS[["id", "age", "diagnosis_date"]].drop_duplicates("id")
        with pd.ExcelWriter(source) as writer:
            patients.to_excel(writer, sheet_name="P", index=False)
            DATED_RESULTS[["id", "flq_sample_date", "flq"]].to_excel(writer, sheet_name="Lab", index=False)
    cohort = tbmodel.check(source).cohort.require_valid()
    assert dict(zip(cohort.ids, cohort.dataset.is_resistant, strict=True)) == {"a": True, "c": False, "e": False}
    assert cohort.coverage.non_baseline_samples == 3
    assert cohort.flow.no_flq_result == 2
    assert tbmodel.check(source, {"baseline_days": 31}).cohort.flow.resistant == 2
    # The window applies to registers only: a late result still determines a patient's recommendation.
    assert tbmodel.predict("moldova", source).recommendation[1] == "DLM"


def test_ambiguous_sample_date_order_blocks_training_but_not_prediction():
    table = pd.DataFrame({"age": [40], "diagnosis_date": "02/03/2024", "flq_sample_date": "09/03/2024", "flq": "R"})
    with pytest.raises(InputError, match="day or the month first"):
        tbmodel.check(table).cohort.require_valid()
    assert tbmodel.predict("moldova", table).recommendation[0] == "DLM"
