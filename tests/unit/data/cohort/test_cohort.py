"""Inclusion criteria, participant flow and leakage detection."""

import numpy as np
import pytest

from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.errors import InputError
from tests.support.registers import parse_cohort


def test_cohort_combines_drug_results_and_counts_exclusions():
    text = "xpert_rif,ofx_lj,ofx_mgit,lfx,mfx,flq\nR,S,R,,,\nR,,,S,,\nR,S,,S,S,\nR,contaminated,,,,\n"
    text += "S,R,,,,\n,R,,,,\nR,,,R,,S"
    cohort = parse_cohort(text)
    assert cohort.flow.read == 7
    assert cohort.flow.not_rr_tb == 2
    assert cohort.flow.no_flq_result == 1
    assert cohort.dataset.is_resistant.tolist() == [True, False, False, True]
    assert any("contradicts" in notice and "rows 8" in notice for notice in cohort.notices)
    assert parse_cohort(text, 'outcome = "strict"').dataset.is_resistant.tolist() == [True, False, True]


def test_cohort_excludes_patients_with_a_ground_for_suspicion():
    flow = parse_cohort("age,prior_flq,flq\n30,yes,R\n40,no,S\n50,,R").flow
    assert flow.suspected == 1
    assert flow.used == 2


@pytest.mark.parametrize("leakage_type", ["copy", "only-when-resistant", "number"])
def test_read_cohort_rejects_predictor_that_leaks_outcome(register, leakage_type):
    is_resistant = register.flq == "R"
    rng = np.random.default_rng(0)
    values = {
        "copy": np.where(is_resistant ^ (rng.random(540) < 0.01), "yes", "no"),
        "only-when-resistant": np.where(is_resistant & (rng.random(540) < 0.7), "yes", "no"),
        "number": np.where(is_resistant, 5, 0) + rng.random(540),
    }[leakage_type]
    column_map = ColumnMap(predictors={"later": {"range": (0, 9)} if leakage_type == "number" else {}})
    with pytest.raises(InputError, match="gives the FLQ result away"):
        read_cohort(register.assign(later=values), column_map)
