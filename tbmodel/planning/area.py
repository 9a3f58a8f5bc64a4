"""The regions of a plan, and the distribution of the model's out-of-sample risks in each."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from tbmodel.evaluation.curves import PerformanceCurves, build_prevalence_replicates
from tbmodel.evaluation.performance import Performance
from tbmodel.language import _
from tbmodel.model.regions import CountBasedRegionEstimates, RegionEstimates
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import BaselineComparison, compare_with_baselines
from tbmodel.policies.region_settings import compute_district_shifts, compute_region_shifts, get_bundle_regions
from tbmodel.stats.intervals import Z_95, Band, Estimate
from tbmodel.stats.net_benefit import THRESHOLDS, shift_risk

MAX_CACHED_COMPARISONS = 9
CENTERING_ITERATIONS = 3
BENCHMARKING_ITERATIONS = 8


@dataclass(frozen=True)
class RiskDistribution:
    """Distribution of patients over areas and risk bins. An area is a region, or the whole country.

    An outcome axis has length 2: susceptible, then resistant.
    """

    caseload_fraction: np.ndarray  # (n_areas,)
    log_odds_shift: np.ndarray  # (n_areas,): from a bin's risk to the risk displayed in that area
    prevalence: np.ndarray  # (1 + n_replicates, n_areas)
    performance: Performance

    @cached_property
    def histograms(self) -> np.ndarray:
        """Normalised histogram of out-of-sample risk for each outcome, shape `(1 + n_replicates, 2, n_bins)`."""
        cumulative_counts = self.performance.out_of_sample.histograms
        has_outcome = cumulative_counts[..., :1] > 0  # a resample may lack one outcome
        cumulative_counts = np.where(has_outcome, cumulative_counts, cumulative_counts[0])
        return -np.diff(cumulative_counts) / cumulative_counts[..., :1]

    @cached_property
    def displayed_risks(self) -> np.ndarray:
        """The final model's risk at the quantile of each out-of-sample bin, shape `(n_areas, n_bins)`.

        Risks from the cross-validation models are more dispersed than the final model's, so cut-offs on their scale
        would require the wrong number of tests.
        """
        out_of_sample_counts = self.performance.out_of_sample.histograms[0].sum(axis=0)
        in_sample_counts = self.performance.optimism_corrected.in_sample[0].sum(axis=0)
        upper_tail_fractions = (out_of_sample_counts[1:] + out_of_sample_counts[:-1]) / 2 / out_of_sample_counts[0]
        matched_risks = np.interp(
            -upper_tail_fractions.clip(1e-9, 1 - 1e-9), -in_sample_counts / in_sample_counts[0], THRESHOLDS
        )
        return expit(logit(matched_risks) + self.log_odds_shift[:, None])

    @cached_property
    def outcome_fractions(self) -> np.ndarray:
        """Fraction of all patients by outcome and area, shape `(1 + n_replicates, 2, n_areas)`."""
        return np.stack([1 - self.prevalence, self.prevalence], axis=1) * self.caseload_fraction

    @cached_property
    def patient_fractions(self) -> np.ndarray:
        """Point estimate of the fraction of all patients by outcome, area and bin, shape `(2, n_areas, n_bins)`."""
        return self.outcome_fractions[0][:, :, None] * self.histograms[0][:, None]

    def compute_fraction_above(self, thresholds: np.ndarray) -> np.ndarray:
        """Return the fraction of each bin at or above its area's threshold, shape `(n_areas, n_bins)`."""
        unshifted_thresholds = shift_risk(thresholds, -self.log_odds_shift)[:, None]
        return ((THRESHOLDS[1:] - unshifted_thresholds) / np.diff(THRESHOLDS)).clip(0, 1)

    def compute_choice_fractions(self, dlm_fraction: np.ndarray, tested_fraction: np.ndarray) -> np.ndarray:
        """Return fractions of all patients, with the axes `(replicate, outcome, area, on DLM, tested)`.

        `dlm_fraction` and `tested_fraction` have shape `(n_areas, n_bins)`.
        """
        choice_weights = [
            drug_weight * test_weight
            for drug_weight in (1 - dlm_fraction, dlm_fraction)
            for test_weight in (1 - tested_fraction, tested_fraction)
        ]
        bin_weights = np.stack(choice_weights, axis=1)
        bin_count = bin_weights.shape[-1]
        conditional_fractions = self.histograms.reshape(-1, bin_count) @ bin_weights.reshape(-1, bin_count).T
        conditional_fractions = conditional_fractions.reshape(*self.outcome_fractions.shape, 2, 2)
        return conditional_fractions * self.outcome_fractions[..., None, None]


@dataclass(frozen=True, eq=False)
class PlanningArea:
    """The country or setting that a plan covers. It is independent of λ.

    With `counted_regions`, fitted to a programme's table of counts, each region is a separate setting with a separate
    policy. Otherwise the model's setting determines one policy, which applies in all of the model's regions.
    """

    model: AdjustedModel
    counted_regions: CountBasedRegionEstimates | None = None
    untested_odds_ratio: float = 1.0  # odds of resistance in untested patients, relative to tested ones
    _comparison_cache: dict[float, BaselineComparison] = field(default_factory=dict)

    @cached_property
    def regions(self) -> RegionEstimates:
        """Regional estimates before `untested_odds_ratio` is applied. A setting without regions is one region."""
        if self.counted_regions:
            return self.counted_regions
        model = self.model
        log_odds, low, high = logit(model.prevalence)
        log_odds_sd = float(high - low) / 2 / Z_95
        bundle_regions = get_bundle_regions(model.bundle) if model.is_source_population else None
        if bundle_regions:
            setting_sd = log_odds_sd if model.setting.prevalence else 0.0
            return bundle_regions.shift_to_prevalence(model.prevalence.value, max(bundle_regions.shared_sd, setting_sd))
        return RegionEstimates(
            names=(model.setting.name or _(model.bundle.provenance.population),),
            patient_share=np.ones(1),
            share_tested=np.array([model.tested_fraction or np.nan]),
            log_odds=np.array([log_odds]),
            region_sd=np.zeros(1),
            shared_sd=log_odds_sd,
            caseload=model.bundle.caseload if model.is_source_population else None,
            year=None if model.setting.prevalence else model.bundle.forecast_year,
        )

    @property
    def is_single_region(self) -> bool:
        """Whether there is no table of counts, and the setting has only one region."""
        return not self.counted_regions and len(self.regions.names) == 1

    @cached_property
    def prevalence(self) -> Band:
        """Each region's prevalence, adjusted by `untested_odds_ratio`. An unknown tested fraction counts as 0."""
        if self.is_single_region:
            unadjusted_prevalence = np.array(self.model.prevalence)[:, None]
        else:
            unadjusted_prevalence = np.array(self.regions.prevalence)
        untested_fraction = 1 - np.nan_to_num(self.regions.share_tested)
        untested_prevalence = shift_risk(unadjusted_prevalence, np.log(self.untested_odds_ratio))
        return Band(*(unadjusted_prevalence + untested_fraction * (untested_prevalence - unadjusted_prevalence)))

    @cached_property
    def national_curves(self) -> PerformanceCurves:
        """The setting's curves. `untested_odds_ratio` shifts the true prevalence, but not the displayed risks."""
        curves = self.model.curves
        if self.untested_odds_ratio == 1:
            return curves
        unadjusted_prevalence = self.model.prevalence
        log_odds_shift = logit(self.regions.patient_share @ self.prevalence.value) - logit(unadjusted_prevalence.value)
        adjusted_prevalence = Estimate(*shift_risk(np.array(unadjusted_prevalence), log_odds_shift))
        return PerformanceCurves(curves.performance, curves.log_odds_shift, adjusted_prevalence)

    @cached_property
    def _regional_curves(self) -> PerformanceCurves:
        """Curves vectorised over the regions, with each region treated as the setting."""
        bundle = self.model.bundle
        national_shift = None if self.counted_regions else self.model.log_odds_shift
        shifts = compute_region_shifts(bundle, self.regions, national_shift)
        return PerformanceCurves(self.model.get_performance(has_district=False), shifts, self.prevalence)

    def compare_regional_policies(self, trade_off: float) -> BaselineComparison:
        """Compare the model with the baselines in each region, as the Policy page does with it as the setting."""
        cache = self._comparison_cache
        if trade_off not in cache:
            if len(cache) >= MAX_CACHED_COMPARISONS:
                del cache[next(iter(cache))]
            curves = self.national_curves if self.is_single_region else self._regional_curves
            trade_offs = np.full(len(self.regions.names), trade_off)
            cache[trade_off] = compare_with_baselines(curves, "calibrated", trade_offs)
        return cache[trade_off]

    @cached_property
    def _national_distribution(self) -> RiskDistribution:
        curves = self.national_curves
        prevalence = curves.compute_operating_points(np.zeros(1), "calibrated").prevalence
        prevalence = np.where((prevalence > 0) & (prevalence < 1), prevalence, prevalence[0])
        return RiskDistribution(np.ones(1), np.array([curves.log_odds_shift]), prevalence, curves.performance)

    def _sample_regional_prevalence(self, replicate_count: int) -> np.ndarray:
        """Return prevalences of shape `(1 + replicate_count, n_regions)`, with independent and shared errors."""
        regions = self.regions
        region_count = len(regions.names)
        rng = np.random.default_rng(1)
        z_scores = logit(build_prevalence_replicates(Estimate(*expit([0, -Z_95, Z_95])), replicate_count))
        regional_z_scores = rng.permuted(np.repeat(z_scores[1:, None], region_count, axis=1), axis=0)
        independent_errors = np.vstack([np.zeros(region_count), regional_z_scores * regions.region_sd])
        errors = independent_errors + regions.shared_sd * z_scores[:, None]
        log_odds = logit(self.prevalence.value) + errors

        # Expected annual counts require that the mean of the replicates equals the point estimate.
        for _iteration in range(CENTERING_ITERATIONS):
            log_odds[1:] += log_odds[0] - logit(expit(log_odds[1:]).mean(axis=0))
        if self.counted_regions:
            return expit(log_odds)

        # Make each replicate's caseload-weighted mean equal to the national replicate.
        national_log_odds = logit(self._national_distribution.prevalence)
        for _iteration in range(BENCHMARKING_ITERATIONS):
            log_odds += national_log_odds - logit(expit(log_odds) @ regions.patient_share)[:, None]
        return expit(log_odds)

    @cached_property
    def regional_distribution(self) -> RiskDistribution:
        """The risk distribution with one area per region."""
        if self.is_single_region:
            return self._national_distribution
        performance = self._regional_curves.performance
        shifts = self._regional_curves.log_odds_shift
        if not self.counted_regions:
            district_shifts = compute_district_shifts(self.model.bundle, self.regions.names)
            shifts = self.model.log_odds_shift + np.nan_to_num(district_shifts)
        prevalence = self._sample_regional_prevalence(performance.out_of_sample.replicate_count)
        return RiskDistribution(self.regions.patient_share, np.asarray(shifts), prevalence, performance)

    @property
    def decision_distribution(self) -> RiskDistribution:
        """The risk distribution with one area per policy decision: regional with `counted_regions`, else national."""
        return self.regional_distribution if self.counted_regions else self._national_distribution
