"""Tests of the shipped country estimates and their backtest."""

from tbmodel.artifacts.countries import load_countries
from tbmodel.training.countries.estimation import run_backtest
from tbmodel.training.countries.surveillance import read_surveillance


def test_country_estimate_is_robust_to_outlier_year():
    prevalence = load_countries().countries["ZAF"].prevalence  # 65% in 2022, and 11 to 12% in the adjacent years
    assert 0.08 < prevalence.value < 0.17
    assert prevalence.high - prevalence.low > 0.15


def test_run_backtest_meets_coverage_and_error_bounds(data_directory):
    counts = read_surveillance(data_directory / "who/tb_dr_surveillance_2017-2023.csv")
    backtest = run_backtest(counts[counts.region == "EUR"])
    assert backtest["year"] == 2023
    assert backtest["interval_coverage"] > 0.85
    assert backtest["mean_absolute_error"] < backtest["mean_absolute_error_of_last_share"] + 0.02
