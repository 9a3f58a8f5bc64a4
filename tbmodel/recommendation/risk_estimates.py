"""Each patient's risk of FLQ resistance, its 95% interval, and warnings about the inputs behind it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, stdtrit

from tbmodel.data.cohort.dataset import find_district_index
from tbmodel.data.parsing.patients import Patients
from tbmodel.data.parsing.predictors import build_feature_matrix, find_missing_predictors
from tbmodel.data.parsing.values import parse_districts
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.recommendation.encoded_array import EncodedArray, encode_constant, encode_mask, map_rows
from tbmodel.recommendation.reasons import Reason, ReasonCode
from tbmodel.stats.calibration import compute_clipped_risk
from tbmodel.stats.intervals import Band

_BATCH_SIZE = 10_000  # rows scored by all bootstrap models at once


@dataclass(frozen=True, eq=False)
class RiskEstimates:
    """The risks of `patients` under `model`, computed on first access."""

    model: AdjustedModel
    patients: Patients
    has_risk: np.ndarray  # boolean, shape (n_rows,); false where the risk is withheld

    @cached_property
    def answers(self) -> np.ndarray:
        """Return the feature matrix, shape `(n_rows, n_predictors)`, with NaN for predictors unused in this setting."""
        return self.model.mask_unused_predictors(build_feature_matrix(self.patients, self.model.bundle.predictors))

    @cached_property
    def absent_predictors(self) -> list[str]:
        """Return the names of the model's predictors for which the input has no column."""
        return find_missing_predictors(self.patients, self.model.input_schema)

    @cached_property
    def value(self) -> np.ndarray:
        """Return the risks, shape `(n_rows,)`, with NaN where `has_risk` is false."""
        return np.where(self.has_risk, self.model.predict_risk(self.answers, self.absent_predictors), np.nan)

    @cached_property
    def interval(self) -> Band:
        """Return every row's risk and 95% interval."""
        return self.compute_interval(slice(None))

    def compute_interval(self, rows: slice | np.ndarray) -> Band:
        """Return the risk and 95% interval of `rows`.

        The interval is a t interval of the bootstrap models' log-odds, combined in quadrature with the uncertainty of
        the prevalence and of the local effect of the other drugs' results.
        """
        features = self.answers[rows]
        batch_deviations = []
        for start in range(0, len(features), _BATCH_SIZE):
            batch = features[start : start + _BATCH_SIZE]
            log_odds, _errors = self.model.predict_bootstrap_log_odds(batch, self.absent_predictors)
            batch_deviations.append(log_odds.std(axis=0, ddof=1))
        degrees_of_freedom = len(self.model.bundle.bootstrap_models) - 1
        half_width = stdtrit(degrees_of_freedom, 0.975) * np.concatenate(batch_deviations)
        half_width = np.hypot(half_width, self.model.result_half_widths[self.model.get_result_patterns(features)])
        lower_margin, upper_margin = self.model.prevalence_margins
        risk = self.value[rows]
        low = compute_clipped_risk(logit(risk) - np.hypot(half_width, lower_margin))
        high = compute_clipped_risk(logit(risk) + np.hypot(half_width, upper_margin))
        return Band(risk, low, high)

    @cached_property
    def unknown_predictors(self) -> EncodedArray[tuple[str, ...]]:
        """Return each row's predictors that have no value, so that an unrecognised header is visible in the output."""
        missing_names = [encode_mask(mask, name) for name, mask in self._find_missing_values(self.answers).items()]
        no_names = encode_constant(None, len(self.patients))
        return map_rows(lambda *names: tuple(filter(None, names)), no_names, *missing_names)

    def collect_warnings(self) -> list[EncodedArray[Reason | None]]:
        """Return one array per possible warning about the inputs; None where it does not apply or there is no risk."""
        warnings = [
            *self._find_unseen_levels(),
            *self._find_ignored_districts(),
            *self._find_rows_without_predictors(),
            *self._find_contradictory_histories(),
        ]
        return [encode_mask(mask & self.has_risk, reason) for mask, reason in warnings]

    def _find_missing_values(self, features: np.ndarray) -> dict[str, np.ndarray]:
        """Return, by predictor name, a mask of the rows that have a risk and NaN in `features`."""
        predictors = self.model.bundle.predictors
        return {
            column.name: np.isnan(features[:, predictors.index(column)]) & self.has_risk
            for column in self.model.input_schema
        }

    def _find_unseen_levels(self) -> Iterator[tuple[np.ndarray, Reason]]:
        """Yield, for each predictor, the rows whose level did not occur in training."""
        blank_masks = self._find_missing_values(self.answers)
        unused_masks = self._find_missing_values(self.model.bundle.model.encoder.mask_unseen_levels(self.answers))
        for column in self.model.input_schema:
            is_answered = self.patients.has_district if column.kind == "district" else ~blank_masks[column.name]
            yield unused_masks[column.name] & is_answered, Reason(ReasonCode.ANSWER_UNSEEN, column.label)

    def _find_ignored_districts(self) -> Iterator[tuple[np.ndarray, Reason]]:
        """Yield the rows whose district is overridden by the setting."""
        setting = self.model.setting
        if setting.is_source_region:
            region_code = parse_districts([setting.name], self.patients.columns["district"]).values[0]
            is_other_region = self.patients.has_district & (self.patients.get_values("district") != region_code)
            yield is_other_region & ~np.isnan(region_code), Reason(ReasonCode.OTHER_REGION, value=setting.name)
        elif not setting.is_source_population and find_district_index(self.model.bundle.input_schema) is not None:
            yield ~np.isnan(self.patients.get_values("district")), Reason(ReasonCode.DISTRICT_NOT_USED)

    def _find_rows_without_predictors(self) -> Iterator[tuple[np.ndarray, Reason]]:
        """Yield the rows in which every predictor is blank, if the model has any predictor."""
        if blank_masks := list(self._find_missing_values(self.answers).values()):
            yield np.all(blank_masks, axis=0), Reason(ReasonCode.NO_PREDICTOR_KNOWN)

    def _find_contradictory_histories(self) -> Iterator[tuple[np.ndarray, Reason]]:
        """Yield the rows in which `treatment_history` contradicts `previously_treated`. A blank never does."""
        history = self.patients.get_values("treatment_history")  # code 0 is a new patient
        previously_treated = self.patients.get_values("previously_treated")
        is_new_but_treated = (history == 0) & (previously_treated == 1)
        is_retreatment_but_untreated = (history >= 1) & (previously_treated == 0)
        yield is_new_but_treated | is_retreatment_but_untreated, Reason(ReasonCode.HISTORY_CONTRADICTS)
