"""Stored regional estimates: each region's share of the patients and forecast prevalence, without patient counts."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import model_validator
from scipy.special import expit

from tbmodel.language import _
from tbmodel.stats.calibration import solve_log_odds_offset
from tbmodel.stats.intervals import Z_95, Band
from tbmodel.storage.serialization import Array, SerializableModel, stored_as


class RegionEstimates(SerializableModel):
    """A prevalence forecast by region. Every array has shape `(len(names),)`."""

    names: tuple[str, ...]
    patient_share: Array = stored_as("share")
    share_tested: Array  # NaN if the source contains only tested patients
    log_odds: Array  # log-odds of resistance among all the region's RR-TB patients, tested or not
    region_sd: Array = stored_as("own_sd")  # SD of the error in `log_odds` that is independent between regions
    shared_sd: float  # SD of the error in `log_odds` that is common to all regions
    caseload: float | None = None  # patients per year, over all regions
    year: int | None = None  # the forecast year

    @model_validator(mode="after")
    def _validate_shapes(self) -> Self:
        expected_shape = (len(self.names),)
        for name in ("patient_share", "share_tested", "log_odds", "region_sd"):
            shape = getattr(self, name).shape
            if shape != expected_shape:
                message = _("`%(name)s` must have shape %(expected)s, one entry per region; got %(shape)s")
                raise ValueError(message % {"name": name, "expected": expected_shape, "shape": shape})
        return self

    @cached_property
    def prevalence(self) -> Band:
        """Return each region's prevalence with its 95% interval."""
        half_width = Z_95 * np.hypot(self.region_sd, self.shared_sd)
        return Band(*expit([self.log_odds, self.log_odds - half_width, self.log_odds + half_width]))

    def shift_to_prevalence(self, prevalence: float, shared_sd: float | None = None) -> RegionEstimates:
        """Return a copy with all `log_odds` shifted equally, so that the patient-weighted mean is `prevalence`."""
        log_odds = self.log_odds + solve_log_odds_offset(self.log_odds, prevalence, self.patient_share)
        fields = {name: getattr(self, name) for name in RegionEstimates.model_fields}
        return RegionEstimates.model_validate(fields | {"log_odds": log_odds, "shared_sd": shared_sd or self.shared_sd})


class CountBasedRegionEstimates(RegionEstimates):
    """Estimates from a programme's table of counts, with a record of the excluded rows."""

    total_row_names: tuple[str, ...] = stored_as("totals", default=())  # rows detected as sums of other rows
    inactive_names: tuple[str, ...] = stored_as("ended", default=())  # regions with no patient in recent years
    # The last year, if it is incomplete and therefore excluded from `caseload`.
    incomplete_year: int | None = stored_as("part_year", default=None)
