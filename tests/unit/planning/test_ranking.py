"""Priority ranking of a patient list for rapid testing."""

import pandas as pd
import pytest

import tbmodel


@pytest.mark.parametrize(("aim", "expected_ranks"), [("regimen", [5, 4, 3, 0, 1, 2]), ("find", [5, 3, 4, 0, 1, 2])])
def test_predict_ranks_patients_by_aim(aim, expected_ranks):
    patients = pd.DataFrame(
        {
            "age": [70, 45, 20, 40, 40, 3],
            "previously_treated": ["no", "yes", "yes", "no", "no", "no"],
            "flq": ["", "", "", "R", "", ""],
            "flq_contact": ["", "", "", "", "yes", ""],
        }
    )
    assert (
        tbmodel.predict("moldova", patients, 2, setting="own", aim=aim).test_rank.fillna(0).tolist() == expected_ranks
    )
