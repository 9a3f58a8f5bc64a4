"""Region estimates for bundles written before format 4, which did not store them."""

import numpy as np
import pandas as pd

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.readers.region_counts import UNNAMED_REGION
from tbmodel.model.region_fitting import fit_regions_from_counts
from tbmodel.model.regions import RegionEstimates


def fit_regions_from_subgroups(bundle: Bundle) -> RegionEstimates | None:
    """Fit regions to the district counts in `bundle.subgroups`, which have no years; None with under two districts."""
    districts = [group for group in bundle.subgroups if group.factor == "District"]
    if len(districts) < 2:
        return None
    rows = [(group.level, group.patient_count, group.resistant_count) for group in districts]
    remaining_tested = bundle.flow.used - sum(group.patient_count for group in districts)
    remaining_resistant = bundle.flow.resistant - sum(group.resistant_count for group in districts)
    if remaining_tested:
        rows.append((UNNAMED_REGION, remaining_tested, remaining_resistant))
    counts = pd.DataFrame(rows, columns=["region", "tested", "resistant"])

    testing_groups = bundle.testing.groups if bundle.testing else ()
    notified_by_district = {group.level: group.patients for group in testing_groups if group.factor == "district"}
    notified = counts.region.map(notified_by_district).fillna(counts.tested).astype(float)
    regions = fit_regions_from_counts(counts.assign(year=np.nan, notified=notified))

    # Full coverage in every region means that untested patients were not recorded.
    is_coverage_unknown = (regions.share_tested == 1).all()
    share_tested = np.where(is_coverage_unknown, np.nan, regions.share_tested)
    return regions.model_copy(update={"caseload": None, "year": bundle.forecast_year, "share_tested": share_tested})
