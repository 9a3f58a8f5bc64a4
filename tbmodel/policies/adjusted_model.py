"""A bundle's model, shifted to the prevalence of a setting."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from tbmodel.artifacts.bundle import Bundle
from tbmodel.caching import cache_per_object
from tbmodel.data.cohort.dataset import find_district_index
from tbmodel.data.schema.columns import RESULT_PREDICTORS, Schema
from tbmodel.evaluation.curves import PerformanceCurves, build_prevalence_replicates
from tbmodel.evaluation.knowledge_levels import KNOWLEDGE_LEVELS, KnowledgeLevel, KnowledgeShares, mix_performances
from tbmodel.evaluation.performance import Performance, ThresholdRule
from tbmodel.language import _
from tbmodel.model.drug_results import LocalMix
from tbmodel.model.risk_model import RiskModel
from tbmodel.policies.setting import NO_SETTING, Setting
from tbmodel.stats.intervals import Z_95, Band, Estimate
from tbmodel.stats.net_benefit import TRADE_OFFS, shift_risk
from tbmodel.stats.result_patterns import PATTERN_COUNT


@dataclass(frozen=True, eq=False)
class AdjustedModel:
    """A bundle combined with a setting and a threshold rule. It stores no patient data."""

    bundle: Bundle
    setting: Setting
    rule: ThresholdRule
    mix: LocalMix = field(default_factory=LocalMix)
    shares: KnowledgeShares | None = None  # they change the curves and no risk; None keeps the bundle's

    @property
    def has_setting(self) -> bool:
        """Return whether a setting is chosen. Without one, no patient gets a risk."""
        return self.setting != NO_SETTING

    @property
    def is_source_population(self) -> bool:
        """Return whether the setting is the population on which the model was trained."""
        return self.setting.is_source_population

    @property
    def has_prevalence_uncertainty(self) -> bool:
        """Return whether the prevalence is external or forecast, so that bootstrap refits understate its error."""
        return bool(self.setting.prevalence or self.bundle.model.trend)

    @property
    def prevalence(self) -> Estimate:
        """Return the prevalence of FLQ resistance in the setting, with its 95% interval."""
        return self.setting.prevalence or self.bundle.prevalence

    @property
    def prevalence_margins(self) -> tuple[float, float]:
        """Return the log-odds distances from `prevalence` to its lower and upper limits.

        Both are 0 unless `has_prevalence_uncertainty`, since the bootstrap models then cover this error.
        """
        if not self.has_prevalence_uncertainty:
            return 0.0, 0.0
        centre, low, high = logit(self.prevalence)
        return centre - low, high - centre

    @property
    def tested_fraction(self) -> float | None:
        """Return the fraction of patients tested for `prevalence`; None if unknown or only the tested were recorded."""
        setting = self.setting
        if setting.prevalence:
            return setting.country.share_tested if setting.country else setting.tested_fraction
        testing = self.bundle.testing
        if testing and testing.tested < testing.patients:
            return testing.tested / testing.patients
        return None

    @property
    def setting_name(self) -> str:
        """Return the setting's display name, or that of the training population. It is "" without a setting."""
        if not self.has_setting:
            return ""
        return self.setting.name or _("Model's own population (%s)") % _(self.bundle.provenance.population)

    @property
    def input_schema(self) -> Schema:
        """Return the predictors used in this setting.

        The district is used only in the source population, and so are results that the model cannot transfer.
        """
        if self.is_source_population:
            return self.bundle.input_schema
        local_results = RESULT_PREDICTORS if self.bundle.result_prior is None else ()
        return tuple(
            column for column in self.bundle.input_schema if column.kind != "district" and column not in local_results
        )

    @property
    def has_own_mix(self) -> bool:
        """Return whether the mix of other drugs' results is that of the training register."""
        return self.bundle.has_population and (self.is_source_population or self.setting.is_source_region)

    @cached_property
    def risk_model(self) -> RiskModel:
        """Return the bundle's model, with the term for the other drugs' results transferred to this setting."""
        model = self.bundle.model
        prior = self.bundle.result_prior
        if model.results is None or prior is None:
            return model
        distribution = model.results.distribution
        if not self.has_own_mix:
            distribution = prior.get_distribution(self.setting.key, self.mix.method)
        results = model.results.transfer(distribution, self.mix, self.prevalence.value)
        return model.model_copy(update={"results": results})

    @property
    def log_odds_shift(self) -> float:
        """Return the offset that the setting adds to every predicted log-odds."""
        if self.setting.log_odds_shift is not None:
            return self.setting.log_odds_shift
        if self.setting.prevalence is None:
            return 0.0
        return float(logit(self.setting.prevalence.value) - logit(self.bundle.model.prevalence))

    def _get_level_performances(self, has_district: bool) -> dict[KnowledgeLevel, Performance]:
        evidence = self.bundle.drug_results
        if evidence is None:
            return {}
        return evidence.levels if has_district else evidence.levels_without_district or evidence.levels

    @cache_per_object(max_size=2)
    def get_performance(self, has_district: bool) -> Performance:
        """Return the performance for `shares`, with the model's districts only if `has_district`."""
        bundle = self.bundle
        levels = self._get_level_performances(has_district)
        if levels and not self.uses_results:
            return levels["none"]
        if levels and self.shares:
            return mix_performances([levels[level] for level in KNOWLEDGE_LEVELS], self.shares)
        return bundle.performance if has_district else bundle.performance_without_district or bundle.performance

    @property
    def uses_results(self) -> bool:
        """Return whether another drug's result changes a risk in this setting."""
        return any(column in RESULT_PREDICTORS for column in self.input_schema)

    @property
    def _has_district(self) -> bool:
        return self.is_source_population or find_district_index(self.bundle.input_schema) is None

    @cached_property
    def curves(self) -> PerformanceCurves:
        """Return the performance curves in this setting, measured without the predictors that it drops."""
        return PerformanceCurves(self.get_performance(self._has_district), self.log_odds_shift, self.setting.prevalence)

    @cached_property
    def curves_by_level(self) -> dict[KnowledgeLevel, PerformanceCurves]:
        """Return the curves if every patient were at one knowledge level. It is empty unless `uses_results`."""
        levels = self._get_level_performances(self._has_district) if self.uses_results else {}
        return {level: replace(self.curves, performance=performance) for level, performance in levels.items()}

    @cached_property
    def beneficial_ranges_by_level(self) -> dict[KnowledgeLevel, list[tuple[float, float]]]:
        """Return `beneficial_trade_off_ranges` for each of `curves_by_level`."""
        return {level: curves.find_beneficial_ranges(self.rule) for level, curves in self.curves_by_level.items()}

    @cached_property
    def gain(self) -> Band:
        """Return the net benefit per patient over the better baseline at each λ in TRADE_OFFS."""
        return self.curves.compute_gain_band(self.rule)

    @cached_property
    def beneficial_trade_off_ranges(self) -> list[tuple[float, float]]:
        """Return the `(first, last)` ranges of λ over which the model outperforms both baselines."""
        return self.curves.find_beneficial_ranges(self.rule)

    @cached_property
    def thresholds(self) -> np.ndarray:
        """Return the risk threshold p*(λ) for each λ in TRADE_OFFS."""
        return self.curves.compute_thresholds(TRADE_OFFS, self.rule)

    def compute_threshold(self, trade_off: float) -> float:
        """Return the risk threshold p* at λ = `trade_off`."""
        return float(self.curves.compute_thresholds(np.array([trade_off]), self.rule)[0])

    def mask_unused_predictors(self, features: np.ndarray) -> np.ndarray:
        """Set the columns of `features` that are not in `input_schema` to NaN, in place, and return `features`."""
        input_schema = self.input_schema
        features[:, [column not in input_schema for column in self.bundle.predictors]] = np.nan
        return features

    def _get_predictor_indices(self, names: Collection[str]) -> list[int]:
        return [index for index, column in enumerate(self.bundle.predictors) if column.name in names]

    def predict_risk(self, features: np.ndarray, absent_predictors: Collection[str] = ()) -> np.ndarray:
        """Return the risk in this setting, shape `(n_rows,)`, for `features` of shape `(n_rows, n_predictors)`.

        `absent_predictors` names the predictors for which the input has no column; they are marginalised.
        """
        model = self.risk_model.marginalize_predictors(self._get_predictor_indices(absent_predictors))
        return shift_risk(model.predict_risk(features), self.log_odds_shift)

    @cached_property
    def result_errors(self) -> np.ndarray:
        """Return draws of the error in each pattern's log-odds, shape `(n_draws, PATTERN_COUNT)`.

        They reflect what is unknown about the local mix and effects, and are zero if the model has no such term.
        """
        model = self.risk_model
        return model.slope * model.results.errors if model.results else np.zeros((1, PATTERN_COUNT))

    @cached_property
    def result_half_widths(self) -> np.ndarray:
        """Return the half-width of the 95% interval of each pattern's log-odds."""
        return Z_95 * np.sqrt(np.mean(self.result_errors**2, axis=0))

    def get_result_patterns(self, features: np.ndarray) -> np.ndarray:
        """Return each row's index into `result_half_widths`."""
        results = self.risk_model.results
        return results.get_patterns(features) if results else np.zeros(len(features), int)

    def predict_bootstrap_log_odds(
        self, features: np.ndarray, absent_predictors: Collection[str] = ()
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each bootstrap model's log-odds in this setting, and one replicate of the prevalence error per model.

        The shapes are `(n_models, n_rows)` and `(n_models, 1)`. Both are on the log-odds scale. All models share one
        term for the other drugs' results, whose error is in `result_errors`.
        """
        models = self.bundle.bootstrap_models
        absent_indices = self._get_predictor_indices(absent_predictors)
        log_odds = np.array(
            [model.marginalize_predictors(absent_indices).predict_log_odds(features) for model in models]
        )
        log_odds += self.risk_model.slope * self.risk_model.compute_result_log_odds(features)
        if not self.has_prevalence_uncertainty:
            return log_odds, np.zeros((len(models), 1))
        prevalence_log_odds = logit(build_prevalence_replicates(self.prevalence, len(models)))[:, None]
        point_estimate = prevalence_log_odds[0]
        if self.setting.prevalence:
            target_log_odds = self.log_odds_shift + logit(self.bundle.model.prevalence)
        else:
            target_log_odds = point_estimate
        fitted_log_odds = logit([[model.prevalence] for model in models])
        return log_odds + target_log_odds - fitted_log_odds, prevalence_log_odds[1:] - point_estimate
