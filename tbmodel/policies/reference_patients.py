"""Reference patients: feature rows in which at most the treatment history is known."""

import numpy as np

from tbmodel.artifacts.bundle import Bundle
from tbmodel.language import N_


def build_reference_patients(bundle: Bundle) -> dict[str, np.ndarray]:
    """Return, by English title, a feature matrix of shape `(1, n_predictors)` for each treatment history.

    A model that does not use the history gets one patient with every predictor unknown. A history group with low test
    coverage is omitted, since it is outside the model's range.
    """
    history_names = {"previously_treated", "treatment_history"} & {column.name for column in bundle.input_schema}
    history_codes = {N_("A new patient"): 0, N_("Treated before"): 1} if history_names else {N_("Any patient"): np.nan}
    excluded_codes = {group.low for group in bundle.low_coverage_groups if group.name == "previously_treated"}
    is_history = np.array([[column.name in history_names for column in bundle.predictors]])
    return {
        title: np.where(is_history, code, np.nan) for title, code in history_codes.items() if code not in excluded_codes
    }
