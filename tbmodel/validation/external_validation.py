"""External validation: a model's performance on a register that was not used to train it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tbmodel.artifacts.bundle import Bundle
from tbmodel.data.cohort.cohort import Cohort, assemble_cohort
from tbmodel.data.parsing.parsed_table import ParsedTable
from tbmodel.data.parsing.predictors import require_predictors
from tbmodel.data.parsing.values import normalise_district
from tbmodel.data.readers.patient_table import read_patients
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.data.schema.columns import RESULT_PREDICTORS
from tbmodel.errors import InputError
from tbmodel.evaluation.assessment import assess_predictions, assess_subgroups
from tbmodel.evaluation.performance import OutOfSamplePerformance, SubgroupPerformance
from tbmodel.language import _, ngettext
from tbmodel.model.hierarchical_model import add_selection_weights
from tbmodel.model.sketch import MIN_OVERLAP_SHARE
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.default_setting import get_source_setting
from tbmodel.policies.setting import SOURCE_POPULATION_KEY
from tbmodel.recommendation.applicability import find_out_of_range_rows
from tbmodel.stats.calibration import compute_weighted_mean
from tbmodel.stats.intervals import Band, Estimate, compute_percentile_band, compute_percentile_interval
from tbmodel.stats.net_benefit import TRADE_OFFS, Rates, shift_risk
from tbmodel.stats.validation import HeldOutPredictions
from tbmodel.tables.reader import TableSource
from tbmodel.validation.verdict import Verdict, determine_verdict

MIN_CLASS_COUNT_FOR_METRICS = 10  # patients with each outcome
_GAIN_KEY = "gain_over_better_blanket"  # a documented output key
_BenefitFunction = Callable[[Rates, np.ndarray], np.ndarray]


def read_validation_cohort(bundle: Bundle, source: TableSource, column_map: ColumnMap) -> Cohort:
    """Read the register `source` with the predictors of `bundle`, and return its cohort with selection weights.

    Raise InputError if the register is invalid, or overlaps the bundle's training data.
    """
    parsed_table = read_patients(source, column_map, bundle.predictors, baseline=True)
    predictor_notices = require_predictors(parsed_table, bundle.input_schema)
    cohort = assemble_cohort(parsed_table, column_map, bundle.predictors, bundle.low_coverage_groups).require_valid()
    cohort.notices.extend(predictor_notices)
    cohort.notices.extend(_build_range_notices(bundle, parsed_table))
    _require_no_overlap(bundle, cohort)
    return add_selection_weights(cohort)


def _build_range_notices(bundle: Bundle, parsed_table: ParsedTable) -> Iterator[str]:
    """Yield a notice for each predictor that has values outside its training range."""
    source_model = AdjustedModel(bundle, get_source_setting(bundle), bundle.rule)
    for mask, reason in find_out_of_range_rows(source_model, parsed_table):
        if row_count := int(mask.sum()):
            message = ngettext(
                "In %(rows)d row, %(column)s is outside the range that the model saw (%(value)s).",
                "In %(rows)d rows, %(column)s is outside the range that the model saw (%(value)s).",
                row_count,
            )
            yield message % {"rows": row_count, **reason.message_arguments}


def _require_no_overlap(bundle: Bundle, cohort: Cohort) -> None:
    """Raise InputError if the fingerprint or the sketches of the training data match `cohort`."""
    if cohort.dataset.fingerprint in bundle.provenance.data_fingerprints:
        raise InputError(_("This model learned from these very patients, so they cannot test it. Use a new register."))
    if overlap_count := sum(sketch.estimate_overlap(cohort) for sketch in bundle.sketches):
        message = _(
            "This model learned from roughly %.0f%% of these patients, who would flatter it. If the export is "
            "cumulative, keep only the patients who are new since, or train a new model on all of it."
        )
        raise InputError(message % (100 * overlap_count / cohort.flow.used))


def _is_overlap_ruled_out(bundle: Bundle, cohort: Cohort) -> bool:
    """Return whether `cohort` postdates the training data, or was checked against each training sketch."""
    if bundle.years and not bundle.provenance.parent:
        is_later = np.asarray(cohort.dataset.diagnosis_year) > bundle.years[1]
        if np.mean(is_later) > 1 - MIN_OVERLAP_SHARE:
            return True
    has_all_sketches = len(bundle.sketches) == len(bundle.provenance.data_fingerprints)
    return has_all_sketches and all(sketch.can_estimate_overlap(cohort) for sketch in bundle.sketches)


@dataclass(frozen=True, eq=False)
class ExternalValidation:
    """The performance of `model` on `cohort`, from which the metrics and the verdict at any λ are derived."""

    model: AdjustedModel
    cohort: Cohort
    performance: OutOfSamplePerformance | None  # None below MIN_CLASS_COUNT_FOR_METRICS
    subgroups: tuple[SubgroupPerformance, ...]

    @cached_property
    def _is_cohort_independent(self) -> bool:
        return _is_overlap_ruled_out(self.model.bundle, self.cohort)

    def _compute_replicates(self, benefit_function: _BenefitFunction, trade_offs: np.ndarray) -> np.ndarray:
        """Return `benefit_function` at the model's thresholds, shape `(1 + n_replicates, len(trade_offs))`."""
        assert self.performance is not None
        thresholds = self.model.curves.compute_thresholds(trade_offs, self.model.rule)
        return self.performance.compute_replicates(lambda rates: benefit_function(rates, trade_offs), thresholds)

    def _estimate_benefit(self, benefit_function: _BenefitFunction, trade_off: float) -> Estimate:
        return compute_percentile_interval(self._compute_replicates(benefit_function, np.array([trade_off]))[:, 0])

    def compute_metrics(self, trade_off: float) -> dict[str, Estimate]:
        """Return `scores` plus the net benefit and the gain at λ = `trade_off`; empty if `performance` is None."""
        if self.performance is None:
            return {}
        return self.scores | {
            "delta_net_benefit": self._estimate_benefit(Rates.compute_delta_net_benefit, trade_off),
            _GAIN_KEY: self._estimate_benefit(Rates.compute_gain, trade_off),
        }

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        """Return the discrimination and calibration scores by name; empty if `performance` is None."""
        return self.performance.scores if self.performance else {}

    @property
    def prevalence(self) -> float:
        """Return the cohort's prevalence of FLQ resistance, weighted to represent untested patients too."""
        return compute_weighted_mean(self.cohort.dataset.is_resistant, self.cohort.dataset.population_weight)

    @property
    def delta_net_benefit(self) -> Band:
        """Return the net benefit per patient over FLQ for all at each λ in TRADE_OFFS."""
        return compute_percentile_band(self._compute_replicates(Rates.compute_delta_net_benefit, TRADE_OFFS))

    def compute_verdict(self, metrics: dict[str, Estimate]) -> tuple[Verdict, str]:
        """Return the verdict and its explanation, given the result of `compute_metrics`."""
        missing_predictors = [
            column.name
            for column in self.model.input_schema
            if column.name in self.cohort.missing_predictors and column not in RESULT_PREDICTORS  # these are optional
        ]
        return determine_verdict(
            minority_class_count=self.cohort.dataset.minority_class_count,
            scores=self.scores,
            gain=metrics.get(_GAIN_KEY, Estimate(0, 0, 0)),
            missing_predictors=missing_predictors,
            is_overlap_ruled_out=self._is_cohort_independent,
        )

    def build_summary(self, trade_off: float) -> dict[str, Any]:
        """Return the JSON-serialisable result of `tbmodel validate` at λ = `trade_off`."""
        metrics = self.compute_metrics(trade_off)
        verdict, reason = self.compute_verdict(metrics)
        return {
            "verdict": verdict.value,
            "reason": reason,
            "model": self.model.bundle.label,
            "setting": self.model.setting_name,
            "simulated": self.cohort.is_simulated or self.model.bundle.provenance.is_simulated,
            "lambda": trade_off,
            "patients": self.cohort.flow.used,
            "resistant": self.cohort.flow.resistant,
            **{name: estimate._asdict() for name, estimate in metrics.items()},
            "groups": [group.model_dump() for group in self.subgroups],
        }


def _require_single_region(cohort: Cohort, region_name: str) -> None:
    """Raise InputError if `cohort` has a patient from a district other than `region_name`."""
    districts = set(map(normalise_district, cohort.districts.dropna()))
    if districts - {normalise_district(region_name)}:
        message = _(
            "The setting is the region %s, and this register has patients of other districts. Choose the model's own "
            "population, or keep that region's patients alone."
        )
        raise InputError(message % region_name)


def validate_model(model: AdjustedModel, source: TableSource, column_map: ColumnMap) -> ExternalValidation:
    """Measure `model` on the register `source`, overall and by district and year.

    Raise InputError as `read_validation_cohort` does, or if the setting is a region and the register has others.
    """
    cohort = read_validation_cohort(model.bundle, source, column_map)
    if model.setting.is_source_region:
        _require_single_region(cohort, model.setting.name)
    dataset = replace(cohort.dataset, features=model.mask_unused_predictors(cohort.dataset.features.copy()))
    if dataset.minority_class_count < MIN_CLASS_COUNT_FOR_METRICS:
        return ExternalValidation(model, cohort, None, ())
    risk = model.predict_risk(dataset.features, cohort.missing_predictors)
    trend = model.bundle.model.trend
    if trend and dataset.diagnosis_year is not None and model.setting.key == SOURCE_POPULATION_KEY:
        # The risks are a forecast, so they are shifted to each patient's year before being compared with outcomes.
        risk = shift_risk(risk, trend.get_offsets(dataset.diagnosis_year))
    predictions = HeldOutPredictions(risk, np.zeros(len(dataset), int))
    all_subgroups = assess_subgroups(cohort, [predictions])
    subgroups = tuple(group for group in all_subgroups if group.factor in ("District", "Year"))
    return ExternalValidation(model, cohort, assess_predictions(dataset, predictions), subgroups)
