"""A patient's eligibility for each regimen, and the resulting drugs. No model is involved.

The invariant is enforced in `_select_option`: a step that has a ruled-out drug is never selected.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import numpy as np

from tbmodel.data.parsing.parsed_table import ColumnValues
from tbmodel.guideline.regimens import RESULT_BY_STEP_KEY, Regimen, StepKey, TreatmentStep
from tbmodel.guideline.rules import FLQ_RESULT_STATES, DrugExclusion, FlqResult, RegimenModification, Rule
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.recommendation.encoded_array import EncodedArray, encode_constant, map_rows

_RuleOutcome = bool | None  # None if the rule depends on an unknown input
_OUTCOMES: tuple[_RuleOutcome, ...] = (False, True, None)


class EligibilityStatus(StrEnum):
    """Whether a patient may start a regimen."""

    ELIGIBLE = "eligible"
    CHECK_FIRST = "check_first"
    NOT_ELIGIBLE = "not_eligible"


@dataclass(frozen=True)
class Eligibility:
    """One regimen for one patient under one FLQ result: its status, drugs and matching rules."""

    openness: EligibilityStatus
    step: TreatmentStep | None = None  # None if `status` is NOT_ELIGIBLE
    exclusions: tuple[Rule, ...] = ()  # the rules that exclude the regimen, or that ruled out its earlier options
    open_rules: tuple[Rule, ...] = ()  # the rules that could still change `step`, and depend on an unknown input
    modifications: tuple[RegimenModification, ...] = ()  # those that apply, or may
    concerns: tuple[Rule, ...] = ()  # the grounds to consider a longer regimen instead
    ruled_out_drugs: frozenset[str] = frozenset()  # of all the regimen's drugs

    @property
    def drugs(self) -> tuple[str, ...]:
        """Return the drugs of `step`, less those that a modification removes; `()` if `step` is None."""
        removed_drugs = {drug for modification in self.modifications for drug in modification.without}
        return tuple(drug for drug in self.step.drugs if drug not in removed_drugs) if self.step else ()


@dataclass(frozen=True, eq=False)
class RegimenEligibility:
    """One regimen's `Eligibility` under each FLQ result, and under each further step that the regimen declares."""

    by_step: dict[StepKey, Eligibility]

    def __getitem__(self, step_key: StepKey) -> Eligibility:
        return self.by_step[step_key]


def _select_option(step: TreatmentStep, exclusions: list[DrugExclusion]) -> tuple[TreatmentStep | None, list[Rule]]:
    """Return the first option of `step` that has no ruled-out drug, and the rules that rejected those before it."""
    causes: list[Rule] = []
    for option in step.options:
        conflicts = [rule for rule in exclusions if option.offered_drugs.intersection(rule.drugs)]
        if not conflicts:
            return option, causes
        causes += [rule for rule in conflicts if rule not in causes]
    return None, causes


def _list_drug_exclusions(outcomes: Mapping[Rule, _RuleOutcome], result: FlqResult) -> list[DrugExclusion]:
    """Return the drug exclusions that are met under the FLQ `result`."""
    rules = (rule for rule, outcome in outcomes.items() if outcome and result in rule.results)
    return [rule for rule in rules if isinstance(rule, DrugExclusion)]


def _assess_step(regimen: Regimen, step_key: StepKey, outcomes: Mapping[Rule, _RuleOutcome]) -> Eligibility:
    """Apply the rules to one step. `outcomes` omits the rules that are not met."""
    result = RESULT_BY_STEP_KEY[step_key]
    outcomes = {rule: outcome for rule, outcome in outcomes.items() if result in rule.results}
    undecided_rules = [rule for rule, outcome in outcomes.items() if outcome is None]
    drug_exclusions = _list_drug_exclusions(outcomes, result)
    ruled_out_drugs = frozenset(drug for rule in drug_exclusions for drug in rule.drugs)
    build_ineligible = partial(Eligibility, EligibilityStatus.NOT_ELIGIBLE, ruled_out_drugs=ruled_out_drugs)

    # 1. Any `not_for` rule that is met excludes the regimen.
    if matched_rules := tuple(rule for rule in regimen.not_for if outcomes.get(rule)):
        return build_ineligible(exclusions=matched_rules)

    # 2. So does a ruled-out drug, unless an alternative step does without it.
    option, causes = _select_option(regimen.steps[step_key], drug_exclusions)
    if option is None:
        return build_ineligible(exclusions=tuple(causes))

    # 3. An undecided rule stays pending, except for one that concerns only drugs that this patient would not get.
    open_rules = tuple(
        rule
        for rule in undecided_rules
        if not isinstance(rule, DrugExclusion) or option.offered_drugs.intersection(rule.drugs)
    )
    needs_check = regimen.check_always or any(rule.ask for rule in open_rules)
    return Eligibility(
        openness=EligibilityStatus.CHECK_FIRST if needs_check else EligibilityStatus.ELIGIBLE,
        step=option,
        exclusions=tuple(causes),
        open_rules=open_rules,
        modifications=tuple(rule for rule in regimen.changed_for if rule in outcomes),
        concerns=tuple(rule for rule in regimen.consider_longer if outcomes.get(rule)),
        ruled_out_drugs=ruled_out_drugs,
    )


def _assess_regimen(regimen: Regimen, rules: tuple[Rule, ...], *rule_outcomes: _RuleOutcome) -> RegimenEligibility:
    outcomes = {rule: outcome for rule, outcome in zip(rules, rule_outcomes, strict=True) if outcome is not False}
    entries = {key: _assess_step(regimen, key, outcomes) for key in dict.fromkeys((*FLQ_RESULT_STATES, *regimen.steps))}
    # FLQ resistance never lifts an exclusion by a ruled-out drug: an allergy to moxifloxacin excludes BPaL too.
    if regimen.unknown and entries["resistant"].step:
        option, causes = _select_option(regimen.unknown, _list_drug_exclusions(outcomes, "unknown"))
        if option is None:
            ruled_out_drugs = entries["resistant"].ruled_out_drugs
            entries["resistant"] = Eligibility(
                EligibilityStatus.NOT_ELIGIBLE, exclusions=tuple(causes), ruled_out_drugs=ruled_out_drugs
            )
    return RegimenEligibility(entries)


def encode_rule_outcomes(rule: Rule, patients: ColumnValues) -> EncodedArray[_RuleOutcome]:
    """Return each row's outcome of `rule`: True, False, or None if it depends on an unknown input."""
    outcomes = rule.evaluate(patients)
    codes = np.where(np.isnan(outcomes), _OUTCOMES.index(None), outcomes).astype(np.int8)
    if codes.min() == codes.max():
        return encode_constant(_OUTCOMES[codes[0]], len(patients))
    return EncodedArray(codes, _OUTCOMES)


def compute_eligibility(
    guideline: ClinicalGuideline, patients: ColumnValues
) -> dict[str, EncodedArray[RegimenEligibility]]:
    """Return each row's eligibility for every regimen, by regimen key in order of preference."""
    all_rules = {rule for rules in guideline.rules_by_regimen.values() for rule in rules}
    outcomes = {rule: encode_rule_outcomes(rule, patients) for rule in all_rules}
    return {
        key: map_rows(
            _assess_regimen,
            encode_constant(guideline.regimens[key], len(patients)),
            encode_constant(rules, len(patients)),
            *(outcomes[rule] for rule in rules),
        )
        for key, rules in guideline.rules_by_regimen.items()
    }
