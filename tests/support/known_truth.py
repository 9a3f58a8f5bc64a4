"""Evaluation of the `auto` pipeline on simulated registers whose true risks are known."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from tbmodel.data.readers.register import read_cohort
from tbmodel.data.schema.column_map import ColumnMap
from tbmodel.evaluation.curves import PerformanceCurves
from tbmodel.model.hierarchical_model import add_selection_weights
from tbmodel.simulation.flaws import FlawedPopulation
from tbmodel.simulation.population import Population
from tbmodel.stats.discrimination import compute_auc
from tbmodel.stats.intervals import compute_percentile_interval
from tbmodel.stats.net_benefit import SUMMARY_TRADE_OFFS, Rates, compute_calibrated_threshold
from tbmodel.training.parallel import ParallelConfig
from tbmodel.training.pipelines import build_fitter
from tbmodel.training.resampling import resample_and_score
from tbmodel.training.trainer import compute_default_cv_repeats
from tbmodel.training.views import View

TRADE_OFFS = SUMMARY_TRADE_OFFS
TEST_PATIENT_COUNT = 20_000
TEST_SEED_OFFSET = 1_000_000
BOOTSTRAP_COUNT = 2  # bootstraps do not affect the out-of-sample metrics of the default rule

# Maps a seed to a training register, a table of test patients, and their true risks.
Scenario = Callable[[int], tuple[pd.DataFrame, pd.DataFrame, np.ndarray]]


def simulate_clean_scenario(seed: int, signal: float = 1):
    """Return an unbiased register of 540 patients, test patients, and their true risks."""
    population = Population(seed, signal=signal)
    register, _risk = population.sample_register(540, seed)
    test_patients, true_risk = population.sample_register(TEST_PATIENT_COUNT, seed + TEST_SEED_OFFSET)
    return register, test_patients, true_risk


def simulate_flawed_scenario(seed: int, **population_options):
    """Return a biased register of 3,000 patients, next year's patients, and their true risks."""
    population = FlawedPopulation(Population(seed), **population_options)
    test_patients, true_risk = population.simulate_next_year(TEST_PATIENT_COUNT, seed + TEST_SEED_OFFSET)
    return population.simulate_register(3000, seed), test_patients, true_risk


CLEAN_SCENARIOS = {"signal": simulate_clean_scenario, "noise": partial(simulate_clean_scenario, signal=0)}
FLAWED_SCENARIOS = {
    "all three": simulate_flawed_scenario,
    "drift alone": partial(simulate_flawed_scenario, has_selective_testing=False, has_informative_missingness=False),
    "testing alone": partial(simulate_flawed_scenario, trend_shape="none", has_informative_missingness=False),
    "blanks alone": partial(simulate_flawed_scenario, trend_shape="none", has_selective_testing=False),
    "a step": partial(simulate_flawed_scenario, trend_shape="step"),
    "a turn": partial(simulate_flawed_scenario, trend_shape="turn"),
    "no drift": partial(simulate_flawed_scenario, trend_shape="none"),
}


def compute_true_gain(risk: np.ndarray, true_risk: np.ndarray) -> float:
    """Return the expected ΔU of thresholding `risk` over the better baseline, averaged over `TRADE_OFFS`."""
    is_flagged = risk >= compute_calibrated_threshold(TRADE_OFFS)[:, None]
    sensitivity = is_flagged @ true_risk / true_risk.sum()
    specificity = ~is_flagged @ (1 - true_risk) / (1 - true_risk).sum()
    return float(Rates(sensitivity, specificity, true_risk.mean()).compute_gain(TRADE_OFFS).mean())


def evaluate_register(scenario: Scenario, seed: int, cv_repeats: int | None = None) -> dict[str, float]:
    """Train on one simulated register, and return the reported and true metrics by name.

    Every test patient is scored, including those from a district that the model would reject.
    """
    register, test_patients, true_risk = scenario(seed)
    dataset = add_selection_weights(read_cohort(register, ColumnMap())).dataset
    cv_repeats = cv_repeats or compute_default_cv_repeats(dataset, "auto")
    result = resample_and_score(
        build_fitter("auto"), dataset, BOOTSTRAP_COUNT, cv_repeats, seed, ParallelConfig(jobs=1)
    )
    test_dataset = read_cohort(test_patients, ColumnMap(), dataset.schema).dataset
    risk = result.model.predict_risk(test_dataset.features)
    performance = result.performances[View()]
    curves = PerformanceCurves(performance)
    reported_auc = performance.out_of_sample.scores["auc"]
    true_auc = compute_auc(test_dataset.is_resistant, risk)
    gain_replicates = curves.compute_replicates(Rates.compute_gain, TRADE_OFFS, "calibrated")
    reported_gain = compute_percentile_interval(gain_replicates.mean(axis=1))
    true_gain = compute_true_gain(risk, true_risk)
    prevalence = performance.out_of_sample.prevalence
    return {
        "reported AUC": reported_auc.value,
        "true AUC": true_auc,
        "AUC interval covers the truth": reported_auc.low <= true_auc <= reported_auc.high,
        "reported gain": reported_gain.value,
        "true gain": true_gain,
        "gain interval covers the truth": reported_gain.low <= true_gain <= reported_gain.high,
        "gain of the true risks": compute_true_gain(true_risk, true_risk),
        "error of the mean risk": abs(risk.mean() - true_risk.mean()),
        "prevalence interval covers the truth": prevalence.low <= true_risk.mean() <= prevalence.high,
        "said to help at some λ": bool(curves.find_beneficial_ranges("calibrated")),
    }


def compute_mean_model_metrics(
    scenario: Scenario, seeds: range, jobs: int = 1, cv_repeats: int | None = None
) -> pd.Series:
    """Return the metrics of `evaluate_register`, averaged over `seeds`."""
    metrics = Parallel(jobs)(delayed(evaluate_register)(scenario, seed, cv_repeats) for seed in seeds)
    return pd.DataFrame(metrics).mean()
