"""Simulated registers with temporal drift, selective testing and informative missingness. Effect sizes are invented."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from tbmodel.simulation.population import DISTRICT_COUNT, Population

FIRST_YEAR = 2016
YEAR_COUNT = 8
DRIFT_RANGE = (0.10, 0.22)  # absolute change in log-odds per year
STEP_RANGE = (0.5, 1.0)  # absolute change in log-odds
NEW_PATIENT_TESTING_LOG_ODDS = -0.3
RETREATMENT_TESTING_LOG_ODDS_RATIO = 1.5
TESTING_DISTRICT_SD = 0.8  # log-odds
# Probabilities that `education` is missing.
MISSING_RATE_IF_RESISTANT = 0.25
MISSING_RATE_IF_SUSCEPTIBLE = 0.05
MISSING_RATE_NEXT_YEAR = 0.4

TrendShape = Literal["none", "drift", "step", "turn"]


@dataclass(frozen=True)
class FlawedPopulation:
    """A `Population` observed over `YEAR_COUNT` years, with the biases of a real register."""

    population: Population
    trend_shape: TrendShape = "drift"
    has_selective_testing: bool = True
    has_informative_missingness: bool = True

    def _compute_year_effects(self) -> np.ndarray:
        """Return the log-odds shift of each register year and the next, centred on the register years."""
        rng = np.random.default_rng([self.population.seed, 3])
        year_index = np.arange(YEAR_COUNT + 1)
        slope = rng.uniform(*DRIFT_RANGE)
        step_size = rng.uniform(*STEP_RANGE)
        change_point = rng.integers(2, YEAR_COUNT - 1)
        sign = rng.choice([-1, 1])
        effects_by_shape = {
            "none": np.zeros(len(year_index)),
            "drift": slope * year_index,
            "step": np.where(year_index >= change_point, step_size, 0.0),
            "turn": slope * abs(year_index - change_point),
        }
        effects = sign * effects_by_shape[self.trend_shape]
        return effects - effects[:YEAR_COUNT].mean()

    def _sample_patients(
        self, year_index: np.ndarray, seed: int
    ) -> tuple[pd.DataFrame, np.ndarray, np.random.Generator]:
        """Return one patient per element of `year_index`, their true risks, and the generator for later steps."""
        table, base_risk = self.population.sample_register(len(year_index), seed)
        risk = expit(logit(base_risk) + self._compute_year_effects()[year_index])
        rng = np.random.default_rng([seed, 4])
        is_resistant = rng.random(len(year_index)) < risk
        return table.assign(year=FIRST_YEAR + year_index, flq=np.where(is_resistant, "R", "S")), risk, rng

    def simulate_register(self, patient_count: int, seed: int) -> pd.DataFrame:
        """Return a register of `patient_count` patients spread evenly over the years. Untested patients lack `flq`."""
        table, _risk, rng = self._sample_patients(np.arange(patient_count) * YEAR_COUNT // patient_count, seed)
        if self.has_informative_missingness:
            missing_rate = np.where(table.flq == "R", MISSING_RATE_IF_RESISTANT, MISSING_RATE_IF_SUSCEPTIBLE)
            table["education"] = table.education.mask(rng.random(patient_count) < missing_rate)
        if self.has_selective_testing:
            district_rng = np.random.default_rng([self.population.seed, 5])
            district_effects = district_rng.normal(0, TESTING_DISTRICT_SD, DISTRICT_COUNT)
            district_index = table.district.str[-2:].astype(int) - 1
            history_effects = np.where(table.treatment_history != "new", RETREATMENT_TESTING_LOG_ODDS_RATIO, 0.0)
            testing_rate = expit(NEW_PATIENT_TESTING_LOG_ODDS + district_effects[district_index] + history_effects)
            table["flq"] = table.flq.where(rng.random(patient_count) < testing_rate)
        return table

    def simulate_next_year(self, patient_count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Return `patient_count` patients of the year after the register, all tested, and their true risks."""
        table, risk, rng = self._sample_patients(np.full(patient_count, YEAR_COUNT), seed)
        if self.has_informative_missingness:
            table["education"] = table.education.mask(rng.random(patient_count) < MISSING_RATE_NEXT_YEAR)
        return table, risk
