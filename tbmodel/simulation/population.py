"""Simulated registers with known true risks. All distributions are invented and describe no real population."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from tbmodel.data.schema.columns import (
    PREDICTORS,
    SIMULATED_DISTRICT_PREFIX,
    SIMULATED_ID_PREFIX,
    STANDARD_COLUMNS_BY_NAME,
)

DISTRICT_COUNT = 45
DISTRICT_SD = 0.7
LEVEL_PROBABILITIES = {
    "sex": (0.76, 0.24),
    "residence": (0.42, 0.58),
    "occupation": (0.15, 0.1, 0.07, 0.03, 0.65),
    "education": (0.03, 0.27, 0.48, 0.17, 0.05),
    "living_conditions": (0.55, 0.45),
    "time_abroad": (0.84, 0.16),
    "homeless": (0.9, 0.1),
    "social_assistance": (0.7, 0.3),
    "incarcerated": (0.86, 0.14),
    "tb_site": (0.95, 0.05),
    "treatment_history": (0.55, 0.22, 0.12, 0.08, 0.03),
    "microscopy": (0.45, 0.55),
}
COLUMNS_WITH_MISSING_VALUES = (
    "household_contacts",
    "household_children",
    "living_conditions",
    "time_abroad",
    "incarcerated",
    "microscopy",
)
MISSING_RATE = 0.05


@dataclass(frozen=True)
class Population:
    """A data-generating process, fixed by `seed`, from which any number of registers can be sampled."""

    seed: int = 0
    prevalence: float = 0.19  # expected fraction of patients with FLQ resistance
    signal: float = 1.0  # multiplier of every effect; 0 makes the outcome independent of the predictors

    def _sample_predictors(self, patient_count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        """Return the predictors of `patient_count` patients, and their log-odds without the intercept."""
        population_rng = np.random.default_rng([self.seed, 0])
        district_probabilities = population_rng.dirichlet(np.full(DISTRICT_COUNT, 1.2))
        district_effects = population_rng.normal(0, DISTRICT_SD, DISTRICT_COUNT)
        district_names = np.array([f"{SIMULATED_DISTRICT_PREFIX}{index + 1:02}" for index in range(DISTRICT_COUNT)])
        district_index = rng.choice(DISTRICT_COUNT, patient_count, p=district_probabilities)
        contact_count = np.minimum(rng.negative_binomial(3, 0.55, patient_count), 20)
        columns = {
            "age": np.clip(rng.normal(42, 13, patient_count), 15, 90).round(),
            "district": district_names[district_index],
            "household_contacts": contact_count,
            "household_children": rng.binomial(contact_count, 0.3),
        }
        for name, probabilities in LEVEL_PROBABILITIES.items():
            columns[name] = rng.choice(STANDARD_COLUMNS_BY_NAME[name].levels, patient_count, p=probabilities)
        table = pd.DataFrame(columns)
        log_odds = (
            district_effects[district_index]
            + np.where(table.treatment_history != "new", np.log(1.7), 0.0)
            + np.where(table.incarcerated == "yes", np.log(1.5), 0.0)
            + np.where(table.living_conditions == "unsatisfactory", np.log(1.4), 0.0)
            - np.log(1.2) * (table.age - 42) / 13
        )
        return table, self.signal * log_odds.to_numpy()

    def _solve_intercept(self) -> float:
        """Return the intercept at which the mean risk equals `prevalence`, interpolated on a Monte Carlo sample."""
        _table, log_odds = self._sample_predictors(20_000, np.random.default_rng([self.seed, 1]))
        candidates = logit(self.prevalence) - log_odds.mean() + np.linspace(-3, 3, 61)
        mean_risks = expit(candidates[:, None] + log_odds).mean(axis=1)
        return float(np.interp(self.prevalence, mean_risks, candidates))

    def sample_register(self, patient_count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
        """Return a register in the standard columns, and the true risks, shape `(patient_count,)`."""
        rng = np.random.default_rng([seed, 2])
        table, log_odds = self._sample_predictors(patient_count, rng)
        risk = expit(self._solve_intercept() + log_odds)
        table = table.astype(dict.fromkeys(["age", "household_contacts", "household_children"], "Int64"))
        for name in COLUMNS_WITH_MISSING_VALUES:
            table[name] = table[name].mask(rng.random(patient_count) < MISSING_RATE)
        table = table[[column.name for column in PREDICTORS if column.name in table]]
        table.insert(0, "id", [f"{SIMULATED_ID_PREFIX}{index + 1:05}" for index in range(patient_count)])
        is_resistant = rng.random(patient_count) < risk
        return table.assign(xpert_rif="R", flq=np.where(is_resistant, "R", "S")), risk
