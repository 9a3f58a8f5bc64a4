"""Reading WHO's surveillance file."""

import pandas as pd
import pytest

from tbmodel.errors import InputError
from tbmodel.training.countries.surveillance import read_surveillance

COUNTS = pd.DataFrame({"country": "A", "iso3": "AAA", "g_whoregion": "EUR", "year": [2023, 2024, 2025]})
COUNTS = COUNTS.assign(rr_dst_rlt_fq=50, rr_fqr=10)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"rr_new": 60, "rr_ret": 30}, [90, 90, 90]),
        ({"rr_dst_new": 60, "rr_dst_ret": 30, "rr_dst_unk": [5, None, 0]}, [95, 90, 90]),
        (
            {"rr_new": [1, 2, None], "rr_ret": 30, "rr_dst_new": [None, 60, 61], "rr_dst_ret": 30, "rr_dst_unk": None},
            [31, 90, 91],
        ),
    ],
)
def test_read_surveillance_sums_the_notified_patients_in_each_layout(columns, expected):
    assert read_surveillance(COUNTS.assign(**columns)).notified.tolist() == expected


def test_read_surveillance_names_the_missing_notified_columns():
    with pytest.raises(InputError, match="rr_dst_ret, rr_dst_unk, or rr_new, rr_ret"):
        read_surveillance(COUNTS.assign(rr_dst_new=60))
