"""Evaluation of programme plans on simulated, biased registers whose true risks are known."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import poisson

import tbmodel
from tbmodel.api.planning import build_plan
from tbmodel.model.region_fitting import fit_regions_from_counts
from tbmodel.planning.procurement import compute_national_order
from tbmodel.simulation.flaws import FlawedPopulation
from tbmodel.simulation.population import Population

TEST_PATIENT_COUNT = 60_000
TEST_SEED_OFFSET = 1_000_000
CASELOAD = 400
PERFECT_TEST_ASSUMPTIONS = {"sensitivity": 100, "specificity": 100}


def count_by_region_and_year(register: pd.DataFrame) -> pd.DataFrame:
    """Aggregate `register` to counts of notified, tested and resistant patients per district and year."""
    indicators = {"notified": 1, "tested": register.flq.notna(), "resistant": register.flq == "R"}
    table = register.assign(region=register.district, **indicators)
    return table.groupby(["region", "year"], as_index=False)[list(indicators)].sum()


def compute_regional_errors(regions, counts: pd.DataFrame, true_prevalence: pd.Series) -> dict[str, float]:
    """Return the mean absolute errors of the estimated and raw prevalences, and the interval coverage.

    The raw prevalence is resistant / tested over all years. Regions without one are excluded.
    """
    totals = counts.groupby("region").sum()
    estimates = pd.DataFrame(regions.prevalence._asdict(), regions.names)
    estimates = estimates.assign(raw=totals.resistant / totals.tested, truth=true_prevalence).dropna()
    return {
        "error": (estimates.value - estimates.truth).abs().mean(),
        "error of the raw shares": (estimates.raw - estimates.truth).abs().mean(),
        "interval holds the truth": estimates.truth.between(estimates.low, estimates.high).mean(),
    }


def compute_testing_gains(bundle, risk: np.ndarray, true_risk: np.ndarray, trade_off: float) -> dict[str, float]:
    """Return the metrics of a plan with perfect tests for a quarter of the patients.

    They are the net benefit per test relative to random allocation, and the probability that each order suffices.
    """
    plan = build_plan(bundle, trade_off, caseload=CASELOAD, tests=CASELOAD // 4, assumptions=PERFECT_TEST_ASSUMPTIONS)
    gets_dlm = risk >= plan.strategy.thresholds[0]
    is_tested = plan.testing_rule.is_tested(risk, gets_dlm)
    test_benefit = np.where(gets_dlm, 1 - true_risk, trade_off * true_risk)
    oracle_benefit = np.minimum(trade_off * true_risk, 1 - true_risk)
    is_oracle_tested = oracle_benefit >= np.quantile(oracle_benefit, 0.75)
    dlm_demand = CASELOAD * np.where(is_tested, true_risk, gets_dlm).mean()
    order = compute_national_order(plan)
    dlm_quantity = order["dlm_courses"].order_quantity[0]
    flq_quantity = order["flq_courses"].order_quantity[0]
    metrics = {
        "times random": test_benefit[is_tested].mean() / test_benefit.mean(),
        "times random, as reported": plan.allocation_gain.value / plan.random_allocation_gain.value,
        "times random, with true risks": oracle_benefit[is_oracle_tested].mean() / oracle_benefit.mean(),
        "share that the rule tests": is_tested.mean(),
        "years in which the DLM order suffices": poisson.cdf(dlm_quantity, dlm_demand),
        "years in which the FLQ order suffices": poisson.cdf(flq_quantity, CASELOAD - dlm_demand),
    }
    return {f"λ = {trade_off}: {name}": value for name, value in metrics.items()}


def evaluate_plan(seed: int) -> dict[str, float]:
    """Train on one simulated register, and return the regional errors and testing gains by name."""
    population = FlawedPopulation(Population(seed))
    register = population.simulate_register(3000, seed)
    test_patients, true_risk = population.simulate_next_year(TEST_PATIENT_COUNT, seed + TEST_SEED_OFFSET)
    bundle = tbmodel.train(register, bootstraps=2, seed=seed, jobs=1)
    counts = count_by_region_and_year(register)
    true_prevalence = pd.Series(true_risk).groupby(test_patients.district).mean()
    regions_by_source = {
        "bundle": bundle.regions.shift_to_prevalence(bundle.prevalence.value),
        "table": fit_regions_from_counts(counts),
    }
    metrics = {
        f"from the {source}: {name}": value
        for source, regions in regions_by_source.items()
        for name, value in compute_regional_errors(regions, counts, true_prevalence).items()
    }
    risk = tbmodel.predict(bundle, test_patients.drop(columns="flq")).risk.to_numpy()
    is_scored = ~np.isnan(risk)
    for trade_off in (2, 4):
        metrics |= compute_testing_gains(bundle, risk[is_scored], true_risk[is_scored], trade_off)
    return metrics


def compute_mean_plan_metrics(seeds: range, jobs: int = 1) -> pd.Series:
    """Return the metrics of `evaluate_plan`, averaged over `seeds`."""
    return pd.DataFrame(Parallel(jobs)(map(delayed(evaluate_plan), seeds))).mean()
