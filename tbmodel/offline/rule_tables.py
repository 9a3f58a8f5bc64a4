"""The clinical file as tables for pocket_rules.js: each condition and dose, evaluated for every answer."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from tbmodel.data.parsing.clinical_values import get_clinical_values
from tbmodel.data.parsing.patients import Patients
from tbmodel.data.schema.columns import (
    ALLERGIES,
    DRUG_RESULT_COLUMNS,
    FEMALE_ONLY_COLUMN_NAMES,
    FLQ_DRUGS,
    MEDICINES,
    OTHER_MEDICINE,
    Schema,
)
from tbmodel.guideline.regimens import Regimen, TreatmentStep
from tbmodel.guideline.rules import DrugExclusion, RegimenModification, Rule
from tbmodel.guideline.schema import ClinicalGuideline
from tbmodel.language import _
from tbmodel.offline.decision_diagram import build_decision_diagram
from tbmodel.offline.questions import PocketQuestion, build_patients
from tbmodel.recommendation.eligibility import encode_rule_outcomes
from tbmodel.recommendation.patient_facts import (
    find_child_contacts,
    find_trigger_rows,
    find_unknown_rows,
)
from tbmodel.recommendation.prescription import DOSE_INPUT_NAMES, build_prescription
from tbmodel.recommendation.reasons import AdviceStatus, Reason, ReasonCode
from tbmodel.recommendation.treatment_plan import Action
from tbmodel.reporting.patient import headlines, prescription_messages
from tbmodel.reporting.patient import recommendation_messages as messages

LEVEL_SEPARATOR = "/"  # the axis "medicines/efavirenz" is unknown, yes or no for one level of a list
_TableFunction = Callable[[Patients], Iterable[Any]]
_POCKET_STATUSES = (AdviceStatus.NOT_RR_TB, AdviceStatus.NEEDS_REVIEW, AdviceStatus.SUSPECT, AdviceStatus.OUT_OF_RANGE)


def _list_rule_outcomes(rule: Rule, patients: Patients) -> list[bool | None]:
    outcomes = encode_rule_outcomes(rule, patients)
    return [outcomes[row] for row in range(len(patients))]


def _list_drug_combinations(regimen: Regimen, option: TreatmentStep) -> list[tuple[str, ...]]:
    """Return every list of drugs that the modifications of `regimen` can leave of `option`."""
    removable_drugs = [drug for drug in option.drugs if any(drug in rule.without for rule in regimen.changed_for)]
    return [
        tuple(drug for drug in option.drugs if drug not in removed_drugs)
        for count in range(len(removable_drugs) + 1)
        for removed_drugs in combinations(removable_drugs, count)
    ]


class RuleTables:
    """Builds the JSON that pocket_rules.js reads. Equal values are stored once, in `shared`, and cited by index."""

    def __init__(self, guideline: ClinicalGuideline, questions: Sequence[PocketQuestion], schema: Schema) -> None:
        self.guideline = guideline
        self.questions = {question.column.name: question for question in questions}
        self.schema = schema
        self.rules = list(dict.fromkeys(rule for rules in guideline.rules_by_regimen.values() for rule in rules))
        self.shared: list[Any] = []
        self._shared_indices: dict[str, int] = {}  # by the value's JSON

    def to_dict(self) -> dict[str, Any]:
        """Return the tables, which are JSON-serialisable."""
        guideline = self.guideline
        return {
            "rules": [self._describe_rule(rule) for rule in self.rules],
            "regimens": {key: self._describe_regimen(key, regimen) for key, regimen in guideline.regimens.items()},
            "longer": guideline.drug_choice_regimen,
            "choiceDrugs": {
                "DLM": guideline.get_drug_spellings("delamanid"),
                "FLQ": [spelling for drug in FLQ_DRUGS for spelling in guideline.get_drug_spellings(drug)],
            },
            "inputs": {name: self._describe_input(name) for name in guideline.plan_input_names if name != "height"},
            "childContact": self._tabulate(["age", "flq_contact", "rr_tb_contact"], find_child_contacts),
            "cautions": [
                {
                    "drugs": caution.drugs,
                    "text": messages.format_cited_text(caution),
                    "triggers": [self._tabulate_trigger(name) for name in caution.urgent_for],
                }
                for caution in guideline.cautions.values()
            ],
            "doseNotes": [self._describe_rule(rule) for rule in guideline.dose_notes],
            "messages": self._collect_messages(),
            "shared": self.shared,
        }

    def _share(self, value: Any) -> int:
        """Return the index of `value` in `shared`, appending it if it is new."""
        index = self._shared_indices.setdefault(json.dumps(value), len(self.shared))
        if index == len(self.shared):
            self.shared.append(value)
        return index

    def _get_axis(self, name: str, level: str | None) -> str:
        """Return the axis of `level` if the question `name` is a list, and otherwise `name`."""
        is_list = name in self.questions and self.questions[name].column.kind == "list"
        return f"{name}{LEVEL_SEPARATOR}{level}" if is_list else name

    def _get_axis_values(self, axis: str) -> np.ndarray:
        name, _separator, level = axis.partition(LEVEL_SEPARATOR)
        question = self.questions[name]
        return np.array([np.nan, 2 ** question.column.levels.index(level), 0]) if level else question.values

    def _complete_axes(self, axes: Iterable[str]) -> list[str]:
        """Return the distinct `axes` that the form asks, with the sex if one depends on it. Never empty."""
        axes = [axis for axis in axes if axis.partition(LEVEL_SEPARATOR)[0] in self.questions]
        if not set(axes).isdisjoint(FEMALE_ONLY_COLUMN_NAMES):
            axes.append("sex")
        return list(dict.fromkeys(axes)) or ["flq"]

    def _tabulate(self, axes: Iterable[str], function: _TableFunction) -> list[Any]:
        """Return `[axes, root, nodes, leaves]`: the decision diagram of `function` over every answer to `axes`."""
        axes = self._complete_axes(axes)
        grids = np.meshgrid(*map(self._get_axis_values, axes), indexing="ij")
        values = {axis.partition(LEVEL_SEPARATOR)[0]: grid.ravel() for axis, grid in zip(axes, grids, strict=True)}
        results = function(build_patients(values, self.schema))
        results = results.astype(int).tolist() if isinstance(results, np.ndarray) else results
        index_by_leaf: dict[Any, int] = {}
        leaf_indices = [index_by_leaf.setdefault(result, len(index_by_leaf)) for result in results]
        root, nodes = build_decision_diagram(np.reshape(leaf_indices, grids[0].shape))
        return [axes, root, nodes, list(index_by_leaf)]

    def _tabulate_trigger(self, name: str) -> list[Any]:
        axis = self._get_axis(MEDICINES.name, name) if name in MEDICINES.levels else name
        return self._tabulate([axis], partial(find_trigger_rows, name=name))

    def _describe_input(self, name: str) -> dict[str, Any]:
        axis = self._get_axis(name, OTHER_MEDICINE)
        description: dict[str, Any] = {
            "label": messages.get_input_label(name, self.guideline),
            "isUnknown": self._tabulate([axis], partial(find_unknown_rows, name=name)),
        }
        if name in prescription_messages.RESULT_INPUT_NAMES:
            description["isResult"] = 1
        if axis != name:
            description["unrecognised"] = messages.describe_unrecognised_list(name, self.guideline)
        return description

    def _describe_rule(self, rule: Rule) -> dict[str, Any]:
        levels = {MEDICINES.name: rule.medicine, ALLERGIES.name: rule.allergy}
        axes = [self._get_axis(name, levels.get(name)) for name in rule.input_names]
        exempting_names = {DRUG_RESULT_COLUMNS[drug].name for drug in rule.unless_susceptible}
        description = {
            "table": self._tabulate(axes, partial(_list_rule_outcomes, rule)),
            "text": self._share(messages.format_rule(rule)),
            "results": self._share(rule.results),
            "inputs": [name for name in rule.input_names if name not in exempting_names],
            "ask": rule.ask,
            "drugs": rule.drugs if isinstance(rule, DrugExclusion) else None,
            "without": rule.without if isinstance(rule, RegimenModification) else None,
        }
        return {key: value for key, value in description.items() if value is not None and value is not False}

    def _list_baseline_tests(self, key: str, drugs: tuple[str, ...]) -> list[int]:
        return [
            self._share([f"{_(test.text)}.", test.columns])
            for test in self.guideline.monitoring.values()
            if test.baseline and test.is_needed(key, drugs)
        ]

    def _describe_option(self, key: str, option: TreatmentStep) -> int:
        regimen = self.guideline.regimens[key]
        drug_combinations = _list_drug_combinations(regimen, option)
        actions = [Action.START, Action.CHECK_FIRST, *([Action.REVIEW] if regimen.consider_longer else [])]
        return self._share(
            {
                "drugs": option.drugs,
                "alsoOffers": option.also_offers,
                "text": messages.format_cited_text(option),
                "caveat": _(option.caveat),
                "tests": {",".join(drugs): self._list_baseline_tests(key, drugs) for drugs in drug_combinations},
                "headlines": {
                    action: self._share(headlines.format_action_headline(action, regimen, option)) for action in actions
                },
            }
        )

    def _build_dose_row(self, key: str, drug: str, weight: float, age: float) -> prescription_messages.PrescriptionRow:
        [prescribed] = build_prescription(self.guideline, key, (drug,), weight, age)
        return prescription_messages.build_prescription_row(prescribed, self.guideline.regimens[key])

    def _share_dose_cells(self, key: str, drug: str, patients: Patients) -> list[tuple[int, ...]]:
        """Return, for each of `patients`, the indices in `shared` of the dose, the tablets and the alternatives."""
        inputs = zip(*(get_clinical_values(patients, name) for name in DOSE_INPUT_NAMES), strict=True)
        rows = (self._build_dose_row(key, drug, weight, age) for weight, age in inputs)
        return [tuple(map(self._share, (row.dose, row.tablets, row.alternatives))) for row in rows]

    def _describe_dose(self, key: str, drug: str) -> dict[str, Any]:
        table = self.guideline.dose_tables.get((key, drug))
        row = self._build_dose_row(key, drug, np.nan, np.nan)
        return {
            "cells": [self._share(row.drug), self._share(row.duration)],
            "table": self._share(self._tabulate(DOSE_INPUT_NAMES, partial(self._share_dose_cells, key, drug))),
            "source": self._share(_(table.source) if table else ""),
            "isUnchecked": table is not None and not table.checked,
        }

    def _describe_regimen(self, key: str, regimen: Regimen) -> dict[str, Any]:
        def list_indices(rules: Iterable[Rule]) -> list[int]:
            return [self.rules.index(rule) for rule in rules]

        given_drugs = {drug for step in regimen.steps.values() for option in step.options for drug in option.drugs}
        return {
            "name": _(regimen.name),
            "hasChoice": regimen.has_drug_choice,
            "rules": list_indices(self.guideline.rules_by_regimen[key]),
            "notFor": list_indices(regimen.not_for),
            "considerLonger": list_indices(regimen.consider_longer),
            "checkAlways": messages.format_cited_text(regimen.check_always) if regimen.check_always else "",
            "remark": messages.format_cited_text(regimen.remark) if regimen.remark else "",
            "steps": {
                step_key: [self._describe_option(key, option) for option in step.options]
                for step_key, step in regimen.steps.items()
            },
            "doses": {drug: self._describe_dose(key, drug) for drug in sorted(given_drugs)},
            "closedHeadline": headlines.format_action_headline(Action.CHANGE, regimen, None),
            "contexts": [headlines.format_plan_context(regimen, is_planned, True) for is_planned in (False, True)],
        }

    def _collect_messages(self) -> dict[str, Any]:
        guideline = self.guideline
        any_regimen = guideline.regimens[guideline.drug_choice_regimen]
        return {
            "tones": headlines.ACTION_TONES,
            "statuses": {status: _(headlines.NO_ADVICE_LABELS[status]) for status in _POCKET_STATUSES},
            "eligibility": {status: _(label) for status, label in messages.ELIGIBILITY_LABELS.items()},
            "choices": {drug: _(label) for drug, label in headlines.CHOICE_LABELS.items()},
            "choiceContexts": [headlines.format_choice_context(is_todays) for is_todays in (False, True)],
            "noChoice": _(headlines.NO_CHOICE_HEADLINE),
            "choiceRuledOut": messages.describe_reason(Reason(ReasonCode.CHOICE_RULED_OUT), guideline),
            "noRecommendation": _("No recommendation"),
            "noneOpen": headlines.format_plan_context(any_regimen, is_planned=False, is_open=False),
            "refer": _(headlines.REFERRAL_HEADLINE),
            "childContext": _(headlines.CHILD_CONTACT_CONTEXT),
            "childNote": messages.describe_reason(Reason(ReasonCode.CHILD_CONTACT), guideline),
            "suspicion": _(headlines.SUSPICION_PREFIX),
            "checkOne": _(headlines.CHECK_ONE_HEADLINE),
            "checkMany": _(headlines.CHECK_MANY_HEADLINE),
            "pending": _(messages.PENDING_QUESTIONS_MESSAGE),
            "concernPrecondition": _(messages.CONCERN_PRECONDITION),
            "preferred": _(messages.PREFERRED_REGIMEN_MESSAGE),
            "precondition": _(messages.CHECK_PRECONDITION),
            "closed": _(messages.CLOSED_INSTRUCTION),
            "alternatives": _(messages.ALTERNATIVES_MESSAGE),
            "missingFindings": _(prescription_messages.MISSING_FINDINGS_MESSAGE),
            "missingResults": _(prescription_messages.MISSING_RESULTS_MESSAGE),
            "source": _("Source: %s."),
            "unchecked": _("(Not checked against its source.)"),
            "sendSample": _(guideline.send_sample),
            "urgent": _(guideline.suspect),
        }
