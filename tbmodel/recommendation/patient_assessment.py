"""The assessment of a single patient: decision stability, λ ranges and predictor contributions."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tbmodel.data.parsing.patients import PatientInputs, parse_single_patient
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.policies.adjusted_model import AdjustedModel
from tbmodel.policies.baselines import MIN_BORDERLINE_DISAGREEMENT, compute_best_policies
from tbmodel.recommendation.recommend import (
    DrugChoice,
    ScoredPatients,
    is_dlm_recommended,
    score_patients,
)
from tbmodel.recommendation.treatment_plan import DLM
from tbmodel.stats.net_benefit import find_trade_off_ranges, is_assigned_dlm


class DecisionStability(NamedTuple):
    """The sensitivity of a patient's drug choice to the uncertainty of the risk."""

    disagreement_rate: float  # fraction of bootstrap models that choose the other drug
    is_borderline: bool


@dataclass(frozen=True, eq=False)
class PatientAssessment:
    """One patient's answers, and their λ-independent results as a list of one row."""

    answers: PatientInputs
    scored_patients: ScoredPatients

    @property
    def model(self) -> AdjustedModel:
        """Return the model that scored the patient."""
        return self.scored_patients.model

    @cached_property
    def _bootstrap_risks(self) -> np.ndarray:
        """Return the patient's risk under each bootstrap model, shape `(n_models,)`."""
        risks = self.scored_patients.choice_risks
        log_odds, prevalence_errors = self.model.predict_bootstrap_log_odds(risks.answers, risks.absent_predictors)
        [pattern] = self.model.get_result_patterns(risks.answers)
        result_errors = np.resize(self.model.result_errors[:, pattern], len(log_odds))
        return expit((log_odds + prevalence_errors)[:, 0] + result_errors)

    def compute_stability(self, choice: DrugChoice | None) -> DecisionStability | None:
        """Return the stability of `choice`, or None if the risk selected no drug."""
        if choice is None or not choice.drug:
            return None
        drug, risk, threshold = choice
        is_dlm_by_replicate = is_assigned_dlm(self._bootstrap_risks, threshold)
        disagreement_rate = float(np.mean(is_dlm_by_replicate != (drug == DLM)))
        is_threshold_in_interval = risk.low < threshold <= risk.high
        is_borderline = disagreement_rate >= MIN_BORDERLINE_DISAGREEMENT or is_threshold_in_interval
        return DecisionStability(disagreement_rate, is_borderline)

    @cached_property
    def dlm_trade_off_ranges(self) -> list[tuple[float, float]]:
        """Return the `(first, last)` ranges of λ in TRADE_OFFS over which the choice is DLM."""
        risk = self.scored_patients.choice_risks.value[0]
        is_dlm = is_dlm_recommended(risk, self.model.thresholds, compute_best_policies(self.model))
        return find_trade_off_ranges(is_dlm)

    @cached_property
    def risk_contributions(self) -> list[tuple[str, float]]:
        """Return `(name, risk minus the risk with that predictor unknown)` per answered predictor, largest first."""
        risks = self.scored_patients.choice_risks
        features = risks.answers[0]
        answered_indices = np.flatnonzero(~np.isnan(features))
        is_ablated = np.arange(len(features)) == answered_indices[:, None]  # one row per answered predictor
        ablated_risks = self.model.predict_risk(np.where(is_ablated, np.nan, features), risks.absent_predictors)
        contributions = [
            (self.model.bundle.predictors[index].name, float(risks.value[0] - ablated_risk))
            for index, ablated_risk in zip(answered_indices, ablated_risks, strict=True)
        ]
        return sorted(contributions, key=lambda contribution: -abs(contribution[1]))


def assess_patient(
    model: AdjustedModel, guideline: ClinicalGuideline, answers: PatientInputs, regimen: str
) -> PatientAssessment:
    """Score one patient with the same safeguards and rules as a row of a list.

    Raise InputError if `answers` has an unknown column name or an invalid value.
    """
    patients = parse_single_patient(answers, (*guideline.custom_columns, *model.bundle.predictors))
    return PatientAssessment(answers, score_patients(model, guideline, patients, regimen))
