"""Calibration metrics and logistic recalibration."""

import numpy as np
from scipy.special import expit, logit

MAX_ABS_LOG_ODDS = 9.0  # bounds risks to about [1/8000, 1 - 1/8000]


def compute_clipped_logit(risk: np.ndarray) -> np.ndarray:
    """Return the log-odds of `risk`, clipped to ±`MAX_ABS_LOG_ODDS`."""
    return np.clip(logit(risk), -MAX_ABS_LOG_ODDS, MAX_ABS_LOG_ODDS)


def compute_clipped_risk(log_odds: np.ndarray) -> np.ndarray:
    """Return the probability of `log_odds` after clipping it to ±`MAX_ABS_LOG_ODDS`."""
    return expit(np.clip(log_odds, -MAX_ABS_LOG_ODDS, MAX_ABS_LOG_ODDS))


def compute_weighted_mean(values: np.ndarray, weight: np.ndarray | None) -> float:
    """Return the mean of `values` under `weight`; None means uniform weights."""
    return float(values.sum() / len(values) if weight is None else weight @ values / weight.sum())


def compute_brier_score(outcome: np.ndarray, risk: np.ndarray, weight: np.ndarray | None = None) -> float:
    """Return the mean squared error of `risk` against `outcome`."""
    return compute_weighted_mean((risk - outcome) ** 2, weight)


def compute_tilt_weights(outcome: np.ndarray, risk: np.ndarray, log_odds_shift: np.ndarray | float) -> np.ndarray:
    """Return importance weights from a population with `risk` to one whose log-odds are higher by `log_odds_shift`."""
    return np.exp(log_odds_shift * outcome) / (1 + risk * np.expm1(log_odds_shift))


def compute_log_loss(outcome: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """Return the binary cross-entropy of `log_odds` against `outcome`, shape `(n_samples,)`."""
    return np.logaddexp(0, log_odds) - outcome * log_odds


def solve_log_odds_offset(log_odds: np.ndarray, mean_risk: float, weight: np.ndarray | None = None) -> float:
    """Return the constant to add to `log_odds` so that the risks average `mean_risk` (calibration in the large)."""
    offset = float(logit(mean_risk) - log_odds.mean())
    for _ in range(100):
        risk = expit(log_odds + offset)
        residual = mean_risk - compute_weighted_mean(risk, weight)
        derivative = max(compute_weighted_mean(risk * (1 - risk), weight), 1e-12)
        step = residual / derivative
        offset += min(max(step, -1), 1)
        if abs(step) < 1e-9:
            break
    return offset


def fit_calibration_line(
    outcome: np.ndarray,
    log_odds: np.ndarray,
    slope_precision: float = 1e-9,
    prior_slope: float = 1.0,
    weight: np.ndarray | None = None,
) -> tuple[float, float]:
    """Return the intercept and slope of the logistic regression of `outcome` on `log_odds`; (0, 1) is calibrated.

    The slope has a normal prior with mean `prior_slope` and precision `slope_precision`. The default precision only
    keeps the system solvable for constant `log_odds`. Newton's method is inlined because this two-parameter fit runs
    thousands of times per bundle.
    """
    mean_log_odds = log_odds.mean()
    x = log_odds - mean_log_odds
    intercept = float(logit(np.clip(outcome.mean(), 1e-6, 1 - 1e-6)))
    slope = 0.0
    x_scale = max(float(x.std()), 1e-12)
    row_weight = 1.0 if weight is None else weight
    for _ in range(50):
        risk = expit(intercept + slope * x)
        variance = row_weight * risk * (1 - risk)
        residual = row_weight * (outcome - risk)
        intercept_hessian = variance.sum() + 1e-9
        cross_hessian = variance @ x
        slope_hessian = variance @ (x * x) + slope_precision
        intercept_gradient = residual.sum()
        slope_gradient = residual @ x - slope_precision * (slope - prior_slope)
        determinant = intercept_hessian * slope_hessian - cross_hessian * cross_hessian
        intercept_step = (slope_hessian * intercept_gradient - cross_hessian * slope_gradient) / determinant
        slope_step = (intercept_hessian * slope_gradient - cross_hessian * intercept_gradient) / determinant
        step_size = max(abs(intercept_step), abs(slope_step) * x_scale)
        intercept = intercept + intercept_step / max(step_size, 1)
        slope = slope + slope_step / max(step_size, 1)
        if step_size < 1e-8:
            break
    return float(intercept - slope * mean_log_odds), float(slope)


def fit_monotonic_calibration(
    outcome: np.ndarray, log_odds: np.ndarray, slope_precision: float = 1.0, prior_slope: float = 1.0
) -> tuple[float, float]:
    """Fit a calibration line that preserves the ranking: if the slope is not positive, predict the prevalence."""
    intercept, slope = fit_calibration_line(outcome, log_odds, slope_precision, prior_slope)
    if slope > 0:
        return intercept, slope
    return float(logit(outcome.mean())), 0.0


def apply_calibration(line: tuple[float, float], log_odds: np.ndarray) -> np.ndarray:
    """Return the risks of `log_odds` under `line`, the intercept and slope from `fit_monotonic_calibration`."""
    intercept, slope = line
    return compute_clipped_risk(intercept + slope * log_odds)
