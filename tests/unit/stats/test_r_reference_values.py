"""Comparison with independent reference values from the R packages dcurves, pROC, rms and pmsampsize."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import tbmodel
from tbmodel.stats.discrimination import compute_delong_interval
from tbmodel.stats.net_benefit import compute_observed_rates, is_assigned_dlm
from tbmodel.stats.sample_size import compute_riley_sample_sizes
from tbmodel.stats.validation import SCORE_NAMES, compute_scores, correct_optimism


@pytest.fixture(scope="module")
def table(data_directory):
    return pd.read_csv(data_directory / "reference/df_binary.csv")


@pytest.fixture(scope="module")
def read_r_output(data_directory):
    """Return a function that parses the numbers under `heading` in R's output, or only those in the line `row_name`."""
    sections = (data_directory / "reference/r_outputs_on_df_binary.txt").read_text().split("## ")

    def parse_numbers(heading, row_name=""):
        section = next(section for section in sections if section.startswith(heading))
        body = section.split("\n", 1)[1]
        text = re.search(rf"^{row_name} .*", body, re.MULTILINE)[0] if row_name else body
        return [float(number) for number in re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", text)]

    return parse_numbers


def fit_unpenalized_logistic(x, y):
    return LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10).fit(x, y)


@pytest.mark.parametrize("file_name", ["r_case1_results.csv", "r_simple_binary_dca_result_df.csv"])
def test_net_benefit_matches_dcurves(data_directory, table, file_name):
    outcome = table.cancer.to_numpy()
    if "case1" in file_name:
        risk = table.famhistory.to_numpy()
    else:
        age = table[["age"]].to_numpy()
        risk = fit_unpenalized_logistic(age, outcome).predict_proba(age)[:, 1]
    expected = pd.read_csv(data_directory / "reference" / file_name).query("threshold > 0")
    assert expected.variable.nunique() == 3
    for row in expected.itertuples():
        trade_off = 1 / row.threshold - 1
        rates = compute_observed_rates(outcome, is_assigned_dlm(risk, row.threshold))
        baseline_benefits = {"all": rates.compute_dlm_for_all_benefit(trade_off), "none": 0}
        benefit = baseline_benefits.get(row.variable, rates.compute_delta_net_benefit(trade_off))
        assert benefit / trade_off == pytest.approx(row.net_benefit, abs=1e-9)


@pytest.mark.parametrize("column", ["cancerpredmarker", "famhistory"])
def test_delong_interval_matches_proc(table, read_r_output, column):
    low, value, high = read_r_output(f"pROC DeLong, cancer ~ {column}")[:3]
    interval = compute_delong_interval(table.cancer.to_numpy(), table[column].to_numpy())
    assert interval == pytest.approx((value, low, high), abs=1e-9)


def test_compute_scores_matches_rms(table, read_r_output):
    risk = expit(1.5 * logit(table.cancerpredmarker.to_numpy()) + 0.5)
    auc, brier, intercept, slope = read_r_output("Miscalibrated")
    expected = [auc, brier, *read_r_output("same p"), intercept, slope]
    assert compute_scores(table.cancer.to_numpy(), risk) == pytest.approx(expected, abs=1e-6)


def test_evaluate_on_a_file_matches_r(data_directory, read_r_output):
    result = tbmodel.evaluate(data_directory / "reference/df_binary.csv", "cancer", "famhistory", 4)
    reference = pd.read_csv(data_directory / "reference/r_case1_results.csv")
    expected = reference.query("variable == 'famhistory' and threshold == 0.2")
    assert result["delta_net_benefit"] == pytest.approx(4 * expected.net_benefit.item())
    assert result["auc"] == pytest.approx(read_r_output("pROC DeLong, cancer ~ famhistory")[1])
    assert result["calibration_slope"] is None


@pytest.mark.parametrize(("row_count", "heading"), [(750, "validate, method=boot"), (150, "first 150 rows: validate")])
def test_correct_optimism_matches_rms(table, read_r_output, row_count, heading):
    x = table[["age", "famhistory", "marker"]].to_numpy()[:row_count]
    y = table.cancer.to_numpy()[:row_count]
    bootstrap_samples = np.random.default_rng(0).integers(row_count, size=(2000, row_count))
    in_sample = []
    on_original = []
    for rows in (np.arange(row_count), *bootstrap_samples):
        risk = fit_unpenalized_logistic(x[rows], y[rows]).predict_proba(x)[:, 1]
        in_sample.append(compute_scores(y[rows], risk[rows]))
        on_original.append(compute_scores(y, risk))
    replicates = correct_optimism(in_sample[0], np.array(in_sample[1:]), np.array(on_original[1:]))
    corrected = dict(zip(SCORE_NAMES, replicates[0], strict=True))
    assert 2 * corrected["auc"] - 1 == pytest.approx(read_r_output(heading, "Dxy")[4], abs=0.01)
    assert corrected["calibration_slope"] == pytest.approx(read_r_output(heading, "Slope")[4], abs=0.03)
    assert corrected["brier"] == pytest.approx(read_r_output(heading, "B")[4], abs=0.001)


def test_riley_sample_sizes_match_pmsampsize():
    assert compute_riley_sample_sizes(24, 0.174, 0.288) == (623, 662, 221)
    assert compute_riley_sample_sizes(36, 0.174, 0.288) == (934, 992, 221)
