"""Year offsets of the temporal trend."""

import numpy as np
import pytest

from tbmodel.model.risk_model import TemporalTrend

TREND = TemporalTrend(last_year=2022, year_offsets=np.array([-0.6, -0.4, -0.2]), forecast_sd=0.1)


@pytest.mark.parametrize(
    ("years", "expected"),
    [
        ([2010, 2020, 2021, 2022], [-0.6, -0.6, -0.4, -0.2]),
        ([2023, 2030], [0, 0]),
        ([2020, 2022, np.nan], [-0.6, -0.2, -0.4]),
        ([2020, 2023, np.nan], [-0.6, 0, -0.3]),
        ([np.nan, np.nan], [0, 0]),
    ],
)
def test_get_offsets_clips_early_years_and_imputes_missing_years(years, expected):
    assert TREND.get_offsets(np.array(years, float)) == pytest.approx(expected)
