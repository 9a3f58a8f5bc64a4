"""Estimation of each country's prevalence of FLQ resistance from WHO's annual counts.

A country's log-odds starts near its region's mean and follows a random walk. Each year's log-odds adds a Student-t
error, for robustness to outliers, and the counts are binomial. The filter is exact on a grid; the three scale
parameters and the regional means maximize the marginal likelihood.
"""

import numpy as np
import pandas as pd
from scipy import optimize, stats
from scipy.special import expit

from tbmodel.artifacts.countries import Country, CountryEstimates, SurveillanceReport
from tbmodel.language import N_
from tbmodel.stats.intervals import Estimate

LOG_ODDS_GRID = np.linspace(-8, 4, 481)
YEAR_ERROR_DF = 3
FINITE_DIFFERENCE_STEP = 1e-8
SCALE_NAMES = ("between_countries_sd", "yearly_drift_sd", "odd_year_scale")  # stored keys
BACKTEST_MIN_TESTED = 20
CREDIT = N_(
    "Estimated from drug-resistance surveillance data that countries reported to the World Health Organization. "
    "These are not WHO's estimates. WHO's terms allow non-commercial use for public health."
)


def _normalize_rows(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=-1, keepdims=True)


class _GridFilter:
    """A forward filter on `LOG_ODDS_GRID`. `parameters` are the logs of `SCALE_NAMES`, then the regional means."""

    def __init__(self, counts: pd.DataFrame) -> None:
        self.region_by_country = counts.groupby("iso3").region.last()
        self.region_codes, self.region_names = pd.factorize(self.region_by_country)
        self.yearly_likelihoods = []
        for year in range(counts.year.min(), counts.year.max() + 1):
            year_counts = counts[counts.year == year].set_index("iso3")[["resistant", "tested"]]
            year_counts = year_counts.reindex(self.region_by_country.index, fill_value=0)
            likelihood = stats.binom.pmf(year_counts[["resistant"]], year_counts[["tested"]], expit(LOG_ODDS_GRID))
            self.yearly_likelihoods.append(likelihood + 1e-300)

    def run_forward_pass(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each country's log likelihood, and its distribution on the grid in the year after the last."""
        country_sd, drift_sd, error_scale = np.exp(parameters[:3])
        initial_means = parameters[3:][self.region_codes, None]
        distances = LOG_ODDS_GRID - LOG_ODDS_GRID[:, None]
        transition = _normalize_rows(np.exp(-0.5 * (distances / drift_sd) ** 2) + 1e-100)
        year_error = _normalize_rows((1 + (distances / error_scale) ** 2 / YEAR_ERROR_DF) ** (-(YEAR_ERROR_DF + 1) / 2))
        state = _normalize_rows(np.exp(-0.5 * ((LOG_ODDS_GRID - initial_means) / country_sd) ** 2) + 1e-100)
        log_likelihood = np.zeros(len(self.region_codes))
        for likelihood in self.yearly_likelihoods:
            joint = state * (likelihood @ year_error.T)
            log_likelihood += np.log(joint.sum(axis=1))
            state = _normalize_rows(joint) @ transition
        return log_likelihood, state @ year_error

    def compute_loss_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the negative log likelihood and its finite-difference gradient.

        A regional mean affects only that region's countries, so one pass perturbs all the means.
        """
        log_likelihood, _ = self.run_forward_pass(parameters)
        parameter_groups = np.arange(len(parameters)).clip(max=len(SCALE_NAMES))
        derivatives = []
        for group in np.unique(parameter_groups):
            perturbation = np.where(parameter_groups == group, FINITE_DIFFERENCE_STEP, 0.0)
            perturbed_log_likelihood, _ = self.run_forward_pass(parameters + perturbation)
            derivatives.append((log_likelihood - perturbed_log_likelihood) / FINITE_DIFFERENCE_STEP)
        *scale_derivatives, mean_derivatives = derivatives
        gradient = np.append(np.sum(scale_derivatives, axis=1), np.bincount(self.region_codes, mean_derivatives))
        return -log_likelihood.sum(), gradient


def _fit_and_forecast(counts: pd.DataFrame) -> tuple[dict[str, float], pd.DataFrame]:
    """Return the fitted scales by name, and each country's next-year distribution on `LOG_ODDS_GRID`."""
    grid_filter = _GridFilter(counts)
    region_count = len(grid_filter.region_names)
    parameters = optimize.minimize(
        grid_filter.compute_loss_and_gradient,
        np.append(np.log([0.8, 0.2, 0.3]), np.full(region_count, -2.0)),
        jac=True,
        method="L-BFGS-B",
        bounds=[(np.log(0.03), np.log(3))] * 3 + [(-6, 2)] * region_count,
        options={"ftol": 1e-7},
    ).x
    scales = dict(zip(SCALE_NAMES, np.exp(parameters[:3]).round(3), strict=True))
    _, distributions = grid_filter.run_forward_pass(parameters)
    return scales, pd.DataFrame(distributions, grid_filter.region_by_country.index)


def _summarize_distribution(distribution: np.ndarray) -> Estimate:
    """Return the median and 95% interval of the prevalence, from a distribution on `LOG_ODDS_GRID`."""
    mid_cdf = distribution.cumsum() - distribution / 2
    return Estimate(*expit(np.interp([0.5, 0.025, 0.975], mid_cdf, LOG_ODDS_GRID)).round(4))


def run_backtest(counts: pd.DataFrame) -> dict[str, float]:
    """Forecast the last year of `counts` from the earlier years, and compare with carrying the last report forward."""
    year = counts.year.max()
    history = counts[counts.year < year].sort_values("year")
    _, forecast = _fit_and_forecast(history)
    last_reports = history.groupby("iso3").last()
    is_scored = (counts.year == year) & (counts.tested >= BACKTEST_MIN_TESTED) & counts.iso3.isin(last_reports.index)
    observed = counts[is_scored].set_index("iso3")
    observed_prevalence = observed.resistant / observed.tested
    distributions = forecast.loc[observed.index].to_numpy()
    forecast_errors = observed_prevalence - [_summarize_distribution(row).value for row in distributions]
    baseline_errors = observed_prevalence - last_reports.resistant / last_reports.tested
    resistant_counts = observed[["resistant"]].to_numpy()
    binomial = stats.binom(observed[["tested"]].to_numpy(), expit(LOG_ODDS_GRID))
    mid_cdf = binomial.cdf(resistant_counts) - binomial.pmf(resistant_counts) / 2
    mid_p_values = (distributions * mid_cdf).sum(axis=1)
    return {
        "year": int(year),
        "countries": len(observed),
        "mean_absolute_error": round(forecast_errors.abs().mean(), 4),
        "mean_absolute_error_of_last_share": round(baseline_errors.abs().mean(), 4),
        "interval_coverage": round(np.mean((mid_p_values > 0.025) & (mid_p_values < 0.975)), 3),
    }


def fit_countries(counts: pd.DataFrame) -> CountryEstimates:
    """Forecast each country from the `counts` of `read_surveillance`, with backtests of up to three last years."""
    scales, forecast = _fit_and_forecast(counts)
    countries = {}
    for code, rows in counts.sort_values("year").groupby("iso3"):
        records = rows[list(SurveillanceReport.model_fields)].replace(np.nan, None).to_dict("records")
        countries[str(code)] = Country(
            name=rows.country.iloc[-1],
            prevalence=_summarize_distribution(forecast.loc[code].to_numpy()),
            years=(rows.year.min(), rows.year.max()),
            reports=tuple(map(SurveillanceReport.model_validate, records)),
        )
    backtest_years = np.unique(counts.year)[2:][-3:]  # each has at least two earlier years
    backtests = tuple(run_backtest(counts[counts.year <= year]) for year in backtest_years)
    return CountryEstimates(credit=CREDIT, parameters=scales, backtests=backtests, countries=countries)
